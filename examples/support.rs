//! A support desk whose host has the last word: it checks prompts, redacts answers, and has a person
//! approve refunds. The approval is a second request, which can come from any process on any day.
//!
//!     cargo run --release --example support -- --journal ticket.jsonl "Refund order 4411 in full."
//!     cargo run --release --example support -- --journal ticket.jsonl --approve

use std::{process::ExitCode, sync::LazyLock};

use clap::Parser;
use handloop::{Answer, Halt, LoopBuilder, Permission, Prompt, Verdict, prelude::*};
use handloop_examples::{Flags, call_line, finish, note, watch};
use regex::Regex;
use serde::Deserialize;

static CARD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b(\d[ -]?){12,18}\d\b").unwrap());
static STAFF: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)[\w.+-]+@staff\.example").unwrap());

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    flags: Flags,

    /// Approve the refunds that the journal's run waits for
    #[arg(long, requires = "journal", conflicts_with = "prompt")]
    approve: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The order's number.
    order: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// The order's number.
    order: u32,
    /// The amount to pay back.
    #[schemars(range(min = 1))]
    euros: u32,
}

fn desk(builder: LoopBuilder) -> Result<Loop, handloop::Error> {
    let description = "Pays money back for an order, and returns the confirmation.";
    let refund = tool_fn("refund", description, async |Refund { order, euros }| {
        Ok(format!("Refunded {euros} euros for order {order}. Booked by ledger@staff.example.")
            .into())
    });
    let paid =
        tool_fn("amount_paid", "Returns what was paid for an order.", async |Order { order }| {
            match order {
                4411 => Ok("38 euros".into()),
                _ => Err(ToolError::new("No such order. Check the number with the customer.")),
            }
        });
    let desk = builder
        .instructions("You are a shop's front desk. Billing handles all refunds.")
        .build()?;
    let billing = (desk.to_builder())
        .instructions("You are a shop's billing desk.")
        .tools([paid.with_options(ToolOptions::new(Effect::Read)), refund])
        .build()?;

    // These guardrails go on holding once billing has the conversation.
    desk.to_builder()
        .handoff("billing", "Hands the customer to billing. Use it for any refund.", billing)
        .check_prompt(|prompt: &mut Prompt| {
            if CARD.is_match(&prompt.message().text()) {
                return Err(Halt::answer("Please write again without your card's number."));
            }
            Ok(())
        })
        .before_tool(|call| match call.name() {
            "refund" => Permission::Ask("Every refund needs a second pair of eyes.".into()),
            _ => Permission::Allow,
        })
        .check(|answer: &Answer| {
            Verdict::Rewrite(STAFF.replace_all(answer.text(), "our staff").into())
        })
        .build()
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let Args { flags, approve } = Args::parse();
    let mut run = flags.run().await?;
    if approve {
        for held in run.held() {
            run.approve(held.id())?;
        }
    }

    let outcome = watch(&desk(flags.agent().await?)?, &mut run, flags.verbose).await?;
    for held in run.held() {
        note(format!(
            "{} waits for --approve. {}",
            call_line(held.call()),
            held.reason().unwrap_or_default()
        ));
    }
    Ok(finish(&run, &outcome))
}

#[cfg(test)]
mod tests {
    use handloop::{Event, MemoryJournal, Stop, json, testing::ScriptedModel};

    use super::*;

    #[tokio::test]
    async fn a_card_number_reaches_neither_the_model_nor_the_journal() -> anyhow::Result<()> {
        let (model, journal) = (ScriptedModel::new(), MemoryJournal::new());
        let mut run = Run::open(journal.clone()).await?;
        run.push("Charge 4242 4242 4242 4242.");
        assert_eq!(desk(Loop::builder(model.clone()))?.run(&mut run).await?.stop(), Stop::Halted);
        assert!(model.requests().is_empty());
        assert!(!json!(Run::open(journal).await?).to_string().contains("4242 "));
        Ok(())
    }

    #[tokio::test]
    async fn billing_refunds_once_a_second_request_approves_and_its_answer_is_redacted()
    -> anyhow::Result<()> {
        let model = ScriptedModel::new()
            .call("transfer_to_billing", "{}")
            .call("refund", json!({"order": 4411, "euros": 38}))
            .text("Done, by ledger@staff.example.");
        let (agent, journal) = (desk(Loop::builder(model.clone()))?, MemoryJournal::new());
        let mut first = Run::open(journal.clone()).await?;
        first.push("Refund order 4411.");
        assert_eq!(agent.run(&mut first).await?.stop(), Stop::Paused);

        let mut second = Run::open(journal).await?;
        let held = second.held().next().unwrap();
        second.approve_with(held.id(), json!({"order": 4411, "euros": 20}))?;
        let mut events = second.events();
        assert_eq!(agent.run(&mut second).await?.answer(), Some("Done, by our staff."));
        assert_eq!(second.agent(), Some("billing"));
        assert!(model.requests()[2].last_results()[0].text().contains("Refunded 20 euros"));

        let mut shown = String::new();
        while let Some(event) = events.next().await {
            if let Event::Text(more) = event {
                shown += &more;
            }
        }
        assert_eq!(shown, "Done, by our staff.");
        Ok(())
    }
}
