//! Which replies are stopped by default: those that repeat a call, and no table or refrain.

use handloop::{
    Delta, Deltas, Finish, Model, ModelError, Request, Response, Stop, async_trait, json,
    testing::ScriptedModel,
};

use crate::guidance::Shop;

#[tokio::test]
async fn one_call_may_hold_a_text_that_repeats_itself() {
    let song = "Row, row, row your boat, gently down the stream. ".repeat(40);
    let call = json!({"name": "place_order", "arguments": {"note": song}});
    let (shop, model) = (
        Shop::default(),
        Slow(ScriptedModel::new().text(format!("<tool_call>{call}</tool_call>")).text("Ok.")),
    );
    shop.agent(model).build().unwrap().prompt("Sing.").await.unwrap();
    assert_eq!(shop.ran(), ["place_order"]);
}

/// Gives the loop time to stop a reply after each word.
struct Slow(ScriptedModel);

#[async_trait]
impl Model for Slow {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let response = self.0.respond(request, Deltas::default()).await?;
        for word in response.message().text().split_inclusive(' ') {
            deltas.text(word);
            tokio::task::yield_now().await;
        }
        Ok(response)
    }
}

/// Writes one piece again and again, as text or as a call's arguments. Later replies are an answer.
struct Endless {
    piece: &'static str,
    times: u64,
}

#[async_trait]
impl Model for Endless {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        if request.messages().len() > 1 {
            return Ok(Response::text("Done."));
        }
        for index in 0..self.times {
            if self.piece == "{}" {
                deltas.send(Delta::Calling { index, name: "place_order" });
                deltas.send(Delta::Arguments { index, text: self.piece });
            } else {
                deltas.text(self.piece);
            }
            tokio::task::yield_now().await;
        }
        Ok(Response::text(self.piece.repeat(self.times as usize)))
    }
}

#[tokio::test]
async fn a_reply_that_runs_away_with_calls_is_stopped_by_default() {
    for piece in ["{}", "<tool_call>{\"name\": \"place_order\", \"arguments\": {}}</tool_call>\n"] {
        let shop = Shop::default();
        let run = shop
            .agent(Endless { piece, times: 5000 })
            .build()
            .unwrap()
            .prompt("Buy.")
            .await
            .unwrap();
        assert_eq!(run.replies().next().unwrap().finish(), Finish::Runaway);
        assert_eq!((shop.ran().len(), run.answer()), (1, Some("Done.")), "{piece}");
    }
}

#[tokio::test]
async fn a_table_or_a_grid_is_no_runaway_and_by_default_no_refrain_is() {
    let row = "│                                                            │\n";
    let refrain = "Row, row, row your boat, gently down the stream.\n";
    for (piece, stops_all) in [
        (row, true),
        ("0, 0, 0, 0, 0, 0, 0, 0\n", true),
        ("<tr><td></td></tr>\n", true),
        (refrain, false),
    ] {
        let agent = Shop::default().agent(Endless { piece, times: 100 });
        let agent = if stops_all { agent.stop_runaways(true) } else { agent };
        let run = agent.build().unwrap().prompt("Draw.").await.unwrap();
        assert_eq!(run.outcome().unwrap().stop(), Stop::Answered);
        assert_eq!(run.answer(), Some(&*piece.repeat(100)));
    }
}
