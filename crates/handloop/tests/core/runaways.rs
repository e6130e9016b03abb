use handloop::{
    Deltas, Finish, Loop, Model, ModelError, NoticeKind, Request, Response, Role, Run, Stop,
    async_trait,
};

use crate::support::*;

/// Writes `start` and then `endless` 2,000 times, numbered where it has a `#`.
struct Rambler {
    start: &'static str,
    endless: &'static str,
    /// After this many replies it says "Done.".
    replies: usize,
}

#[async_trait]
impl Model for Rambler {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let earlier = request.messages().iter().filter(|message| message.role() == Role::Assistant);
        if earlier.count() >= self.replies {
            return Ok(Response::text("Done."));
        }
        let mut text = self.start.to_owned();
        deltas.text(&text);
        for round in 0..2000 {
            let more = self.endless.replace('#', &round.to_string());
            deltas.text(&more);
            text += &more;
            tokio::task::yield_now().await;
        }
        Ok(Response::text(text))
    }
}

async fn ramble(start: &'static str, endless: &'static str) -> Run {
    finish(Loop::builder(Rambler { start, endless, replies: 1 }).tool(echo()).stop_runaways(true))
        .await
}

#[tokio::test]
async fn a_reply_that_repeats_itself_is_stopped_and_the_history_has_one_round_of_it() {
    for endless in [
        "Let me look at that again. ",
        "Ещё раз посмотрю на это. ",
        "The first line.\nAnd a second one.\n\n",
    ] {
        let run = ramble("Well. ", endless).await;
        assert_eq!((run.answer(), notices(&run)), (Some("Done."), vec![NoticeKind::Runaway]));
        assert_eq!(run.replies().next().unwrap().finish(), Finish::Runaway);
        assert!(run.messages()[1].text().len() <= "Well. ".len() + endless.len());
    }
}

#[tokio::test]
async fn a_reply_that_invents_a_result_is_stopped_and_its_call_runs() {
    for start in [
        "I will echo.\n```json\n{\"name\": \"echo\", \"arguments\": {}}\n```\nResult:\n",
        "<tool_call>{\"name\": \"echo\", \"arguments\": {}}</tool_call>\n<tool_response>",
    ] {
        let run = ramble(start, "row #\n").await;
        assert_eq!((results(&run).len(), notices(&run)), (1, vec![]));
        assert!(run.replies().next().unwrap().original().unwrap().text().len() < 250);
    }
}

#[tokio::test]
async fn a_long_reply_goes_on_and_so_does_any_unless_the_host_asks() {
    assert!(
        ramble("A table:\n", "| row # | 0 | 0 | 0 |\n").await.answer().unwrap().contains("1999")
    );
    let run = finish(Loop::builder(Rambler { start: "", endless: "Ha", replies: 1 })).await;
    assert_eq!(run.answer().unwrap().len(), 4000);
}

#[tokio::test]
async fn a_model_that_always_runs_away_is_stuck() {
    let model = Rambler { start: "", endless: "Again and again. ", replies: 99 };
    let run = finish(Loop::builder(model).tool(echo()).stop_runaways(true)).await;
    assert_eq!((stop(&run), run.answer(), run.replies().count()), (Stop::Stuck, None, 6));
}

#[tokio::test]
async fn a_row_without_end_is_stopped_too() {
    assert_eq!(
        notices(&ramble("Well. ", "0, 0, 0, 0, 0, 0, 0, 0, 0, 0\n").await),
        [NoticeKind::Runaway]
    );
}
