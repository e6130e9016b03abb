//! An answer as a Rust type, found with the help of a tool.
//!
//!     cargo run --release --example typed_answer -- "How much is the parcel with the code PX-7?"

use std::process::ExitCode;

use clap::Parser;
use handloop::prelude::*;
use handloop_examples::{Flags, finish, note, watch};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Parcel {
    /// The parcel's code.
    code: String,
}

#[derive(Deserialize, JsonSchema)]
struct Quote {
    /// The city that the parcel goes to.
    city: String,
    /// The price in euros.
    #[schemars(range(min = 1))]
    euros: u32,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse().or_prompt("How much is the parcel with the code PX-7?");
    let mut run = flags.run().await?;

    let description = "Returns a parcel's city and price. Use it before you quote. It knows only parcels by their code.";
    let look_up = tool_fn("look_up_parcel", description, async |Parcel { code }| match &*code {
        "PX-7" => Ok("Parcel PX-7 goes to Ghent and costs 14 euros.".into()),
        _ => Err(ToolError::new("No such parcel. Use the code exactly as the user wrote it.")),
    });
    let agent = (flags.agent().await?)
        .instructions("You quote prices for parcels. Look the parcel up first.")
        .tool(look_up.with_effect(Effect::Read))
        .answer_type::<Quote>()
        .build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    if let Ok(Quote { city, euros }) = run.answer_as() {
        note(format!("As a `Quote`: {euros} euros to {city}"));
    }
    Ok(finish(&run, &outcome))
}
