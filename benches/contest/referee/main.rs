//! `referee serve WORK FILE` is the model, and `referee measure COMMAND…` is the stopwatch.

mod script;
mod server;

use std::process::{Command, ExitCode};

use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [verb, work, file] if verb == "serve" => server::serve(work::Work::parse(work), file),
        [verb, program, rest @ ..] if verb == "measure" => return measure(program, rest),
        _ => panic!("serve WORK FILE, or measure COMMAND…"),
    }
    ExitCode::SUCCESS
}

/// Prints a command's CPU seconds and peak KiB as the last line of stderr. A child's peak starts at
/// its parent's size, which is why this is a small program of its own.
fn measure(program: &str, arguments: &[String]) -> ExitCode {
    let status = Command::new(program).args(arguments).status().expect("the command starts");
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    eprintln!("{} {}", micros as f64 / 1e6, usage.max_rss());
    ExitCode::from(status.code().unwrap_or(255) as u8)
}
