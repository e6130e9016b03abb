//! Do the checks make a model call tools that it should not? A trial ends at its first calls.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use handloop::{
    AnyModel, AnyTool, Deltas, Grounded, Model, ModelError, ModelInfo, Request, Response, Run,
    ToolCall, Value, async_trait, tool_fn,
};
use handloop_eval::{Case, Grade};
use serde::Deserialize;

use crate::{Flags, Limits, read_lines};

const LIMITS: Limits = Limits { steps: 6, reply_tokens: 300, seconds: 600 };

#[derive(Deserialize)]
struct Task {
    id: String,
    category: String,
    prompt: String,
    tools: Vec<Definition>,
    calls: Vec<Wanted>,
    example: Vec<Made>,
}

#[derive(Deserialize)]
struct Definition {
    name: String,
    description: String,
    parameters: Value,
}

#[derive(Deserialize)]
struct Wanted {
    name: String,
    arguments: BTreeMap<String, Choices>,
}

#[derive(Deserialize)]
struct Choices {
    one_of: Vec<Value>,
    optional: bool,
}

#[derive(Deserialize)]
struct Made {
    name: String,
    arguments: BTreeMap<String, Value>,
}

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    let (mut cases, mut tools) = (Vec::new(), BTreeMap::new());
    for task in read_lines::<Task>(&flags.tasks.join("bfcl.jsonl"))? {
        anyhow::ensure!(are_right(&task.example, &task.calls), "the grader fails {}", task.id);
        let name = format!("{}/{}", task.category, task.id);
        tools.insert(name.clone(), task.tools.iter().map(tool).collect::<Vec<_>>());
        cases.push(Case::new(name, task.prompt).with_grader(move |run, _| grade(run, &task.calls)));
    }
    let model = Remembering { model: flags.model.load().await?, responses: Mutex::default() };
    let (builder, tools) = (flags.builder(AnyModel::new(model), LIMITS), Arc::new(tools));

    let mut experiment = flags.experiment(cases);
    for variant in ["unchecked", "checked"] {
        let (builder, tools) = (builder.clone(), tools.clone());
        experiment = experiment.variant(variant, move |trial| {
            let mut builder = builder().tools(tools[trial.case()].clone());
            if variant == "checked" {
                builder = builder.check(Grounded::new()).stop_runaways(true);
            }
            Ok(builder.stop_when(|run| run.turn_calls().next().is_some()).build()?)
        });
    }
    let results = experiment.run().await?;
    let mut counts = BTreeMap::<_, (u32, u32)>::new();
    for row in results.rows() {
        let (right, all) = counts.entry((row.case.split('/').next(), &row.variant)).or_default();
        *right += u32::from(row.grade == Grade::Success);
        *all += 1;
    }
    for ((category, variant), (right, all)) in counts {
        println!("{}, {variant}: {right} of {all}", category.unwrap_or_default());
    }
    println!("{results}");
    Ok(())
}

fn tool(definition: &Definition) -> AnyTool {
    let Definition { name, description, parameters } = definition;
    tool_fn(name, description, async |_: Value| Ok("Done.".into())).with_schema(parameters.clone())
}

fn grade(run: &Run, wanted: &[Wanted]) -> Grade {
    let read = |call: &ToolCall| Made {
        name: call.name().into(),
        arguments: handloop::serde_json::from_str(call.arguments()).unwrap_or_default(),
    };
    let made: Vec<_> = run.turn_calls().map(|(call, _)| read(call)).collect();
    if are_right(&made, wanted) { Grade::Success } else { Grade::Failure }
}

fn are_right(made: &[Made], wanted: &[Wanted]) -> bool {
    let mut unmatched: Vec<_> = made.iter().collect();
    for wanted in wanted {
        let Some(at) = unmatched.iter().position(|made| wanted.accepts(made)) else { return false };
        unmatched.remove(at);
    }
    unmatched.is_empty()
}

impl Wanted {
    fn accepts(&self, made: &Made) -> bool {
        let is_right = |(name, choices): (&String, &Choices)| match made.arguments.get(name) {
            Some(value) => choices.one_of.iter().any(|choice| is_same(choice, value)),
            None => choices.optional,
        };
        made.name == self.name
            && made.arguments.keys().all(|name| self.arguments.contains_key(name))
            && self.arguments.iter().all(is_right)
    }
}

/// Letter case and spaces do not count, and neither does `2` against `2.0`.
fn is_same(one: &Value, other: &Value) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(' ', "");
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::String(one), Value::String(other)) => plain(one) == plain(other),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        _ => one == other,
    }
}

/// Both variants begin with the same request. Giving both the same response halves the time, and
/// leaves the checks as the only difference between them.
struct Remembering {
    model: AnyModel,
    responses: Mutex<HashMap<String, Response>>,
}

#[async_trait]
impl Model for Remembering {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let key = format!("{:?}", (request.messages(), request.tools(), request.tool_choice()));
        let known = self.responses.lock().unwrap().get(&key).cloned();
        let Some(response) = known else {
            let response = self.model.respond(request, deltas).await?;
            self.responses.lock().unwrap().insert(key, response.clone());
            return Ok(response);
        };
        // It comes in pieces, so that the loop can stop it as it would the model.
        for word in response.message().text().split_inclusive(' ') {
            deltas.text(word);
            tokio::task::yield_now().await;
        }
        Ok(response)
    }

    fn info(&self) -> ModelInfo {
        self.model.info()
    }
}
