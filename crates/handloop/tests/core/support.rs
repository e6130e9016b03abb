use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use handloop::{
    AnyTool, Effect, Loop, LoopBuilder, Message, NoticeKind, Record, Response, Run, Status, Stop,
    ToolCall, ToolOutput, ToolResult, Value, json, testing::ScriptedModel, tool_fn,
};
use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// What tools were run with, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Value>>>);

impl Log {
    pub fn push(&self, entry: impl Into<Value>) {
        self.0.lock().unwrap().push(entry.into());
    }

    pub fn entries(&self) -> Vec<Value> {
        self.0.lock().unwrap().clone()
    }

    /// A write that logs its name and arguments.
    pub fn tool(&self, name: &str) -> AnyTool {
        let (log, own_name) = (self.clone(), name.to_owned());
        tool_fn(name, "Logs.", move |arguments: Value| {
            log.push(json!({"name": own_name, "arguments": arguments}));
            async { Ok("done".into()) }
        })
    }
}

pub fn echo() -> AnyTool {
    tool_fn("echo", "Echoes.", async |arguments: Value| ToolOutput::json(arguments))
        .with_effect(Effect::Read)
}

pub fn never(name: &str) -> AnyTool {
    tool_fn(name, "Never returns.", async |_: Value| std::future::pending().await)
}

/// A response with a call to each tool, without arguments.
pub fn calls(names: &[&str]) -> Response {
    Response::new(names.iter().map(|name| ToolCall::new(name, "{}")))
}

/// A model that makes `count` different calls to `echo`.
pub fn busy(count: u32) -> ScriptedModel {
    (0..count).fold(ScriptedModel::new(), |model, n| model.call("echo", json!({ "n": n })))
}

pub fn agent(model: &ScriptedModel) -> LoopBuilder {
    Loop::builder(model.clone()).tool(echo())
}

pub async fn finish(builder: LoopBuilder) -> Run {
    let run = builder.build().unwrap().prompt("Go.").await.unwrap();
    assert_sendable(run.messages());
    run
}

/// The events of one call of `run`.
pub async fn watched(agent: &Loop, run: &mut Run) -> Vec<handloop::Event> {
    let mut events = run.events();
    agent.run(run).await.unwrap();
    let mut seen = Vec::new();
    while let Some(event) = events.next().await {
        seen.push(event);
    }
    seen
}

pub fn texts(messages: &[Message]) -> Vec<String> {
    messages.iter().map(Message::text).collect()
}

/// The run as another process would have it.
pub fn reloaded(run: &Run) -> Run {
    load(&stored(run)).unwrap()
}

/// The names of the tools that each request offered.
pub fn offers(model: &ScriptedModel) -> Vec<String> {
    let names = |tools: &[handloop::ToolDefinition]| {
        tools.iter().map(|tool| tool.name()).collect::<Vec<_>>().join(" ")
    };
    model.requests().iter().map(|request| names(&request.tools)).collect()
}

pub fn stop(run: &Run) -> Stop {
    run.outcome().unwrap().stop()
}

pub fn results(run: &Run) -> Vec<&ToolResult> {
    run.messages().iter().flat_map(Message::results).collect()
}

pub fn statuses(run: &Run) -> Vec<Status> {
    results(run).iter().map(|result| result.status()).collect()
}

pub fn notices(run: &Run) -> Vec<NoticeKind> {
    let kind = |record: &Record| match record {
        Record::Noticed(notice) => Some(notice.kind()),
        _ => None,
    };
    run.records().iter().filter_map(kind).collect()
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}

/// What providers ask of a conversation, checked apart from the library's own check.
#[track_caller]
pub fn assert_sendable(messages: &[Message]) {
    let (mut waiting, mut ids) = (Vec::new(), HashSet::new());
    for message in messages {
        assert!(!message.parts().is_empty());
        assert_eq!(message.results().map(ToolResult::call_id).collect::<Vec<_>>(), waiting);
        assert!(message.results().all(|result| !result.text().trim().is_empty()));
        waiting = message.calls().map(ToolCall::id).collect();
        for call in message.calls() {
            assert!(ids.insert(call.id()) && call.provider_id().is_none_or(|id| ids.insert(id)));
            assert!(
                call.id().len() == 9 && call.id().bytes().all(|byte| byte.is_ascii_alphanumeric())
            );
            assert!((1..=64).contains(&call.name().len()));
            assert!(
                call.name()
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
            );
            assert!(serde_json::from_str::<Value>(call.arguments()).unwrap().is_object());
        }
    }
    assert_eq!(waiting, Vec::<&str>::new());
}

/// Runs `future` on a runtime of its own, for property tests.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

/// A loop with tools that log what they run with, and a model that gives one response.
pub struct Bench {
    tools: Vec<AnyTool>,
    log: Log,
}

impl Bench {
    pub fn new(schemas: impl IntoIterator<Item = (String, Value)>) -> Self {
        let log = Log::default();
        let tools = schemas.into_iter().map(|(name, schema)| log.tool(&name).with_schema(schema));
        Self { tools: tools.collect(), log }
    }

    /// Tools for a kitchen, with a parameter of each kind.
    pub fn kitchen() -> Self {
        let closed = |properties: Value, required: Value| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let item = closed(
            json!({"food": {"type": "string"}, "grams": {"type": "integer"}}),
            json!(["food"]),
        );
        let cook = json!({
            "dish": {"type": "string"},
            "minutes": {"type": "integer", "maximum": 90},
            "litres": {"type": "number"},
            "with_lid": {"type": "boolean"},
            "heat": {"type": "string", "enum": ["low", "very_high"]},
            "tags": {"type": "array", "items": {"type": "string"}},
            "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
            "table": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "either": {"type": ["string", "array"]},
        });
        let mut cook = closed(cook, json!(["dish"]));
        cook["$defs"] = json!({ "item": item });
        Self::new([("cook".into(), cook), ("ring_bell".into(), closed(json!({}), json!([])))])
    }

    /// The same tools, as reads.
    pub fn reading(self) -> Self {
        let tools = self.tools.into_iter().map(|tool| tool.with_effect(Effect::Read));
        Self { tools: tools.collect(), ..self }
    }

    /// The calls that ran, and the run. The model then says "Done.".
    pub fn attempt(&self, response: Response) -> (Vec<Value>, Run) {
        self.attempt_with(response, |builder| builder)
    }

    pub fn attempt_with(
        &self,
        response: Response,
        set_up: impl Fn(LoopBuilder) -> LoopBuilder,
    ) -> (Vec<Value>, Run) {
        let before = self.log.entries().len();
        let model = ScriptedModel::new().response(response).text("Done.");
        let run = block_on(finish(set_up(Loop::builder(model).tools(self.tools.clone()))));
        (self.log.entries().split_off(before), run)
    }
}

/// Gives the response for the step that the history has reached, and then "Done.". Unlike a
/// script it has no state, so it serves a run that is resumed anywhere.
pub struct ByStep(pub Vec<Response>);

#[handloop::async_trait]
impl handloop::Model for ByStep {
    async fn respond(
        &self,
        request: handloop::Request<'_>,
        _: handloop::Deltas<'_>,
    ) -> Result<Response, handloop::ModelError> {
        assert_sendable(request.messages());
        if request.messages()[0].text().contains("</notes>") {
            return Ok(Response::text("<notes>They talked.</notes>"));
        }
        let step = request
            .messages()
            .iter()
            .filter(|message| message.role() == handloop::Role::Assistant)
            .count();
        Ok(self.0.get(step).cloned().unwrap_or_else(|| Response::text("Done.")))
    }
}

/// A run's records as JSON, to cut or damage.
pub fn stored(run: &Run) -> Vec<Value> {
    run.records().iter().map(|record| json!(record)).collect()
}

pub fn load(records: &[Value]) -> Result<Run, serde_json::Error> {
    serde_json::from_value(records.into())
}

/// What a crash leaves, just after the last record that has something at this JSON pointer.
pub fn crashed_after(run: &Run, pointer: &str) -> Run {
    let records = stored(run);
    load(&records[..=records.iter().rposition(|record| record.pointer(pointer).is_some()).unwrap()])
        .unwrap()
}
