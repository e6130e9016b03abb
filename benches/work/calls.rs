//! Do the checks make a model call tools that it should not? A trial ends at its first calls.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use handloop::{
    AnyModel, Deltas, Grounded, Model, ModelError, ModelInfo, Request, Response, async_trait,
};
use handloop_eval::{Case, Grade};

use crate::{Flags, Limits, bfcl};

const LIMITS: Limits = Limits { steps: 6, reply_tokens: 300, seconds: 600 };

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    let (mut cases, mut tools) = (Vec::new(), BTreeMap::new());
    for task in bfcl::tasks(flags)? {
        let name = format!("{}/{}", task.category, task.id);
        tools.insert(name.clone(), task.tools.iter().map(bfcl::tool).collect::<Vec<_>>());
        cases.push(
            Case::new(name, task.prompt).with_grader(move |run, _| bfcl::grade(run, &task.calls)),
        );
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
