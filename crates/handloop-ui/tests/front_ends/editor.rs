//! The Agent Client Protocol, with the client of its Rust SDK.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use agent_client_protocol::{
    Agent, ByteStreams, Client, UntypedMessage, on_receive_notification, on_receive_request,
    v1::{
        ConnectionTo,
        schema::{CreateElicitationRequest, RequestPermissionRequest, SessionNotification},
    },
};
use handloop::{Effect, Error, Stop, ToolOutput, Value, json, serde_json, tool_fn};
use handloop_ui::acp::{self, Kind, Opening, Session};
use tokio::time::timeout;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::stage::{SECRET, Stage, calling};

const PROJECT: &str = if cfg!(windows) { r"C:\project" } else { "/project" };

const DIFF: &str = "--- a/my notes.txt\n+++ b/my notes.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";

#[derive(Default)]
struct Seen {
    updates: Vec<Value>,
    questions: Vec<Value>,
    /// The options to choose, in order. With none left, a question is never answered.
    choices: Vec<&'static str>,
}

struct Editor {
    agent: ConnectionTo<Agent>,
    seen: Arc<Mutex<Seen>>,
    session: Value,
}

async fn open(stage: Stage, opening: Opening) -> Result<Session, Error> {
    let edit = tool_fn("edit", "Edits.", async |_: Value| {
        Ok(ToolOutput::text("Edited.").with_data(json!({ "diff": DIFF })))
    });
    let edit = edit
        .with_preview(async |_: Value| Ok(DIFF.into()))
        .with_schema(json!({"type": "object"}))
        .with_effect(Effect::Write);
    let agent = stage.builder().tool(edit).ask_before_changes().build()?;
    Ok(Session::new(agent, stage.open(opening.id().into()).await?).with_kind(Kind::Edit, ["edit"]))
}

/// Runs `test` as an editor with a new session, and returns once the agent has ended.
async fn edit<T>(
    stage: &Stage,
    choices: &[&'static str],
    test: impl AsyncFnOnce(Editor) -> T,
) -> T {
    let ((input, requests), (replies, output)) =
        (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
    let stage = stage.clone();
    let serving = acp::serve(input.compat(), output.compat_write(), move |opening| {
        open(stage.clone(), opening)
    });
    let serving = tokio::spawn(serving);
    let seen = Arc::new(Mutex::new(Seen { choices: choices.into(), ..Seen::default() }));
    let mut unanswered = Vec::new();
    let client = Client
        .v1()
        .on_receive_notification(
            async |notice: SessionNotification, _| {
                seen.lock().unwrap().updates.push(json!(notice.update));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async |request: RequestPermissionRequest, responder, _| {
                let mut seen = seen.lock().unwrap();
                seen.questions.push(json!(request));
                if seen.choices.is_empty() {
                    unanswered.push(responder);
                    return Ok(());
                }
                let outcome =
                    json!({"outcome": {"outcome": "selected", "optionId": seen.choices.remove(0)}});
                responder.respond(serde_json::from_value(outcome).unwrap())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: CreateElicitationRequest, responder, _| {
                seen.lock().unwrap().questions.push(json!(request));
                let answers = json!({"action": "accept", "content": {"guests": 4}});
                responder.respond(serde_json::from_value(answers).unwrap())
            },
            on_receive_request!(),
        );
    let result = client.connect_with(
        ByteStreams::new(requests.compat_write(), replies.compat()),
        async |agent| {
            let mut editor = Editor { agent, seen: seen.clone(), session: Value::Null };
            let hello =
                json!({"protocolVersion": 1, "clientCapabilities": {"elicitation": {"form": {}}}});
            editor.ask("initialize", hello).await.unwrap();
            let new = editor.ask("session/new", json!({"cwd": PROJECT, "mcpServers": []})).await;
            editor.session = new.unwrap()["sessionId"].clone();
            Ok(test(editor).await)
        },
    );
    let result = timeout(Duration::from_secs(60), result).await.expect("a question waits").unwrap();
    // A write to an editor that has gone can fail, and either way the turn must have ended.
    let _ = serving.await.unwrap();
    result
}

impl Editor {
    async fn ask(&self, method: &str, params: Value) -> Result<Value, String> {
        let request = self.agent.send_request(UntypedMessage::new(method, params).unwrap());
        request.block_task().await.map_err(|error| json!(error).to_string())
    }

    async fn prompt(&self, text: &str) -> Result<Value, String> {
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        Ok(self.ask("session/prompt", params).await?["stopReason"].clone())
    }

    async fn until(&self, holds: impl Fn(&Seen) -> bool) {
        while !holds(&self.seen.lock().unwrap()) {
            tokio::task::yield_now().await;
        }
    }

    fn cancel(&self) {
        let notice = UntypedMessage::new("session/cancel", json!({"sessionId": self.session}));
        self.agent.send_notification(notice.unwrap()).unwrap();
    }

    fn text(&self, kind: &str) -> String {
        let seen = self.seen.lock().unwrap();
        let chunks = seen.updates.iter().filter(|update| update["sessionUpdate"] == kind);
        chunks.filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    /// Each call as the editor now has it.
    fn calls(&self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for update in &self.seen.lock().unwrap().updates {
            if update["sessionUpdate"] == "tool_call" {
                calls.push(update.clone());
            } else if update["sessionUpdate"] == "tool_call_update" {
                let call =
                    calls.iter_mut().rfind(|call| call["toolCallId"] == update["toolCallId"]);
                call.unwrap().as_object_mut().unwrap().extend(update.as_object().unwrap().clone());
            }
        }
        calls
    }

    fn questions(&self) -> Vec<Value> {
        self.seen.lock().unwrap().questions.clone()
    }
}

#[tokio::test]
async fn a_change_is_shown_as_a_diff_when_asked_for_when_done_and_when_loaded_again() {
    let stage = Stage::default();
    let script = json!([[{"think": "Hmm."}, {"say": "I will. "}, {"call": ["edit", r#"{"path":"my notes.txt"}"#]}]]);
    let diff = json!([{"type": "diff", "path": std::path::Path::new(PROJECT).join("my notes.txt"), "oldText": "one\ntwo\n", "newText": "one\n2\n"}]);
    let (id, calls) = edit(&stage, &["allow"], async |editor| {
        assert_eq!(editor.prompt(&script.to_string()).await.unwrap(), "end_turn");
        assert_eq!(editor.questions()[0]["toolCall"]["content"], diff);
        assert_eq!(editor.text("agent_thought_chunk"), "Hmm.");
        (editor.session.clone(), editor.calls())
    })
    .await;
    assert_eq!((&calls[0]["content"], &calls[0]["status"]), (&diff, &json!("completed")));
    assert_eq!(
        (&calls[0]["title"], &calls[0]["kind"]),
        (&json!("edit `my notes.txt`"), &json!("edit"))
    );

    edit(&stage, &[], async |mut editor| {
        editor
            .ask("session/load", json!({"sessionId": id, "cwd": PROJECT, "mcpServers": []}))
            .await
            .unwrap();
        assert_eq!(editor.text("user_message_chunk"), script.to_string());
        assert_eq!(
            (editor.text("agent_message_chunk"), editor.calls()),
            ("I will. Done.".into(), calls)
        );
        editor.session = id;
        editor.prompt("[]").await.unwrap();
        assert_eq!(stage.puppet.last_request().len(), 5);
    })
    .await;
}

#[tokio::test]
async fn the_user_rejects_a_call_or_allows_its_tool_for_good_and_sees_all_of_it() {
    let stage = Stage::default();
    edit(&stage, &["reject", "always"], async |editor| {
        for euros in 1..=3 {
            editor
                .prompt(&calling("pay", json!({"euros": euros, "to": "a\u{202e}```b"})))
                .await
                .unwrap();
        }
        let statuses: Vec<_> = editor.calls().iter().map(|call| call["status"].clone()).collect();
        assert_eq!(statuses, ["failed", "completed", "completed"]);
        let questions = editor.questions();
        let shown = questions[0]["toolCall"]["content"][0]["content"]["text"].as_str().unwrap();
        assert!(shown.starts_with("````\n") && shown.contains(r"a\u{202e}```b"), "{shown}");
        assert_eq!((questions.len(), stage.payments().len()), (2, 2));
    })
    .await;
}

#[tokio::test]
async fn a_cancel_ends_a_turn_that_waits_for_the_model_or_the_user_and_no_later_one() {
    let stage = Stage::default();
    edit(&stage, &[], async |editor| {
        let cancel = async {
            editor.until(|seen| !seen.updates.is_empty()).await;
            assert!(editor.prompt("Hi").await.unwrap_err().contains("still answering"));
            editor.cancel();
        };
        let (stop, ()) =
            tokio::join!(editor.prompt(r#"[[{"say": "Well"}, {"await": "never"}]]"#), cancel);
        assert_eq!(stop.unwrap(), "cancelled");

        let cancel = async {
            editor.until(|seen| !seen.questions.is_empty()).await;
            editor.cancel();
        };
        let script = calling("pay", json!({}));
        assert_eq!(tokio::join!(editor.prompt(&script), cancel).0.unwrap(), "cancelled");
        assert_eq!(editor.calls()[0]["status"], "failed");

        editor.cancel();
        assert_eq!(editor.prompt("[]").await.unwrap(), "end_turn");
    })
    .await;
    assert!(stage.payments().is_empty());
}

#[tokio::test]
async fn an_editor_that_leaves_cancels_its_turn_in_good_order() {
    let stage = Stage::default();
    let id = edit(&stage, &[], async |editor| {
        tokio::select! {
            _ = editor.prompt(r#"[[{"say": "Well"}, {"await": "never"}]]"#) => unreachable!(),
            () = editor.until(|seen| !seen.updates.is_empty()) => editor.session.clone(),
        }
    })
    .await;
    let run = stage.open(id.as_str().unwrap().into()).await.unwrap();
    assert_eq!(run.outcome().unwrap().stop(), Stop::Cancelled);
}

#[tokio::test]
async fn forms_sub_agents_and_tools_for_a_page_all_get_an_answer() {
    edit(&Stage::default(), &["allow", "allow"], async |editor| {
        editor.prompt(&calling("book", json!({}))).await.unwrap();
        editor.prompt(&calling("zone", json!({}))).await.unwrap();
        editor.prompt(&calling("clerk", json!({"task": calling("pay", json!({}))}))).await.unwrap();
        let results: Vec<_> = editor
            .calls()
            .iter()
            .map(|call| call["content"][0]["content"]["text"].clone())
            .collect();
        let expected = [
            r#"Booked: {"guests":4}"#,
            "This tool cannot be used from an editor.",
            "Done.",
            "Paid.",
        ];
        assert_eq!(results, expected.map(|text| format!("```\n{text}\n```")));
    })
    .await;
}

#[tokio::test]
async fn discarded_text_is_said_to_be_and_markup_is_not_repeated() {
    edit(&Stage::default(), &[], async |editor| {
        editor.prompt(r#"[[{"say": "Wrong"}, "reset", {"say": "Right."}]]"#).await.unwrap();
        assert_eq!(
            editor.text("agent_message_chunk"),
            "Wrong\n\n*The text above was discarded.*\n\nRight."
        );

        editor.prompt(r#"[[{"say": "Sure. Psst."}]]"#).await.unwrap();
        assert!(editor.text("agent_message_chunk").ends_with("discarded.*\n\nSure."));

        let markup = r#"Looking. <tool_call>{"name": "echo", "arguments": {}}</tool_call>"#;
        editor.prompt(&json!([[{ "say": markup }]]).to_string()).await.unwrap();
        assert_eq!(editor.text("agent_message_chunk").matches("Looking.").count(), 1);
        assert_eq!(editor.calls()[0]["status"], "completed");
    })
    .await;
}

#[tokio::test]
async fn files_reach_the_model_and_faults_are_named_without_their_causes() {
    let stage = Stage::default();
    edit(&stage, &[], async |editor| {
        let blocks = json!([
            {"type": "image", "mimeType": "image/png", "data": "cG5n"},
            {"type": "resource", "resource": {"uri": "file:///project/a.txt", "text": "alpha"}},
            {"type": "resource_link", "name": "b.txt", "uri": "file:///project/b.txt"},
        ]);
        editor
            .ask("session/prompt", json!({"sessionId": editor.session, "prompt": blocks}))
            .await
            .unwrap();
        let sent = &stage.puppet.last_request()[0];
        assert_eq!(sent.parts()[0], handloop::Media::new("image/png", "png").into());
        assert_eq!(
            sent.text(),
            "\nfile:///project/a.txt:\n```\nalpha\n```\n[b.txt](file:///project/b.txt)"
        );

        let fatal = editor.prompt(&calling("crash", json!({}))).await.unwrap_err();
        assert!(fatal.contains("The turn failed.") && !fatal.contains(SECRET), "{fatal}");
        assert!(
            editor
                .prompt(&"a".repeat((16 << 20) + 1))
                .await
                .unwrap_err()
                .contains("over the limit")
        );
        let outside = json!({"sessionId": "../a", "cwd": PROJECT, "mcpServers": []});
        assert!(editor.ask("session/load", outside).await.unwrap_err().contains("letters, digits"));

        editor.ask("session/close", json!({"sessionId": editor.session})).await.unwrap();
        assert!(editor.prompt("Hi").await.is_err());
    })
    .await;
}
