//! Sends a run's spans to OpenTelemetry. This prints them; for a collector, swap in the exporter
//! of `opentelemetry-otlp`.
//!
//!     cargo run --release --features telemetry --example telemetry -- "Name a colour."

use std::process::ExitCode;

use clap::Parser;
use handloop_examples::{Flags, finish, watch};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::{filter::Targets, prelude::*};

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let exporter = opentelemetry_stdout::SpanExporter::default();
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("example"));
    tracing_subscriber::registry()
        .with(spans.with_filter("handloop=info".parse::<Targets>()?))
        .init();

    let mut run = flags.run().await?;
    let agent = (flags.agent().await?)
        .name("librarian")
        .tools(flags.workspace().reading_tools())
        // Prompts and results can be private, so they are left out unless you ask.
        .trace_content(flags.verbose)
        .build()?;
    let outcome = watch(&agent, &mut run, flags.verbose).await;
    provider.shutdown()?;
    Ok(finish(&run, &outcome?))
}
