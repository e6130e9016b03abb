//! Tools of your own, with unit tests that need no model.
//!
//!     cargo run --release --example custom_tool -- "What did Ada's last order cost? Cancel it."
//!     cargo test --example custom_tool

use std::{collections::HashMap, process::ExitCode};

use clap::Parser;
use handloop::{AnyTool, prelude::*};
use handloop_examples::{Flags, finish, watch};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
struct Order {
    item: &'static str,
    total: &'static str,
}

#[derive(Deserialize, JsonSchema)]
struct OrderId {
    /// The order's number, e.g. 1234.
    id: u32,
}

struct GetOrder {
    orders: HashMap<u32, Order>,
}

#[async_trait]
impl Tool for GetOrder {
    type Args = OrderId;

    fn name(&self) -> &str {
        "get_order"
    }

    fn description(&self) -> &str {
        "Returns one order's item and total. Use it before answering about a specific order. \
         It cannot search orders or change them."
    }

    fn options(&self) -> ToolOptions {
        ToolOptions::new(Effect::Read)
    }

    async fn execute(&self, args: OrderId) -> Result<ToolOutput, ToolError> {
        let order =
            self.orders.get(&args.id).or_tell("No such order. Check the number with the user.")?;
        ToolOutput::json(order)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Customer {
    /// The customer's first name.
    name: String,
}

/// A tool without state can be a closure.
fn last_order() -> AnyTool {
    let description = "Returns the number of a customer's last order.";
    let find = tool_fn("last_order", description, async |Customer { name }| match &*name {
        "Ada" => Ok("Order 4411".into()),
        "Grace" => Ok("Order 4412".into()),
        _ => Err(ToolError::new("No such customer. Check the name with the user.")),
    });
    find.with_options(ToolOptions::new(Effect::Read))
}

/// It says nothing of its effect, so it is a write.
fn cancel_order() -> AnyTool {
    tool_fn(
        "cancel_order",
        "Cancels an order, and returns the confirmation.",
        async |OrderId { id }| {
            shop().orders.get(&id).or_tell("No such order. Check the number with the user.")?;
            Ok(format!("Order {id} is cancelled.").into())
        },
    )
}

fn shop() -> GetOrder {
    let orders = [
        (4411, Order { item: "kettle", total: "$38.50" }),
        (4412, Order { item: "teapot", total: "$21.00" }),
    ];
    GetOrder { orders: orders.into() }
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse().or_prompt("What did Ada's last order cost? Cancel it.");
    let mut run = flags.run().await?;
    let agent = flags
        .agent()
        .await?
        .instructions("You look after a shop's orders.")
        .tool(shop())
        .tools([last_order(), cancel_order()])
        .build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}

#[cfg(test)]
mod tests {
    use handloop::{json, testing::ScriptedModel};

    use super::*;

    #[tokio::test]
    async fn a_known_order_comes_back_as_json() {
        let output = shop().execute(OrderId { id: 4411 }).await.unwrap();
        assert_eq!(output.as_text(), r#"{"item":"kettle","total":"$38.50"}"#);
    }

    #[tokio::test]
    async fn an_unknown_order_says_what_to_do_next() {
        let error = shop().execute(OrderId { id: 1 }).await.unwrap_err();
        assert!(error.message().contains("Check the number"));
    }

    #[tokio::test]
    async fn the_model_is_sent_the_order() {
        let model = ScriptedModel::new().call("get_order", json!({"id": 4412})).text("$21.");
        let agent = Loop::builder(model.clone()).tool(shop()).build().unwrap();
        agent.prompt("What did 4412 cost?").await.unwrap();
        assert!(model.requests()[1].last_results()[0].text().contains("teapot"));
    }
}
