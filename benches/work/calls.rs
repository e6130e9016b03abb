//! Does guidance make a model call tools that it should not? A trial ends at its first calls.

use std::{collections::BTreeMap, sync::Arc};

use handloop_eval::{Case, Grade};

use crate::{Flags, Limits, bfcl, remembering::remembering, services::Services};

const LIMITS: Limits = Limits { steps: 6, reply_tokens: 300, seconds: 600 };

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    let (mut cases, mut tools) = (Vec::new(), BTreeMap::new());
    let (services, mut tasks) = (Services::start(&flags.out.join("bfcl"))?, Vec::new());
    for category in ["irrelevance", "multiple", "parallel"] {
        tasks.extend(services.single_requests(category)?);
    }
    for task in tasks {
        let number: u32 = task.id.rsplit('_').next().unwrap_or_default().parse()?;
        if number % 3 != if flags.tuning { 1 } else { 2 } {
            continue;
        }
        let name = format!("{}/{}", task.category, task.id);
        tools.insert(name.clone(), task.tools.iter().map(bfcl::tool).collect::<Vec<_>>());
        cases.push(
            Case::new(name, task.prompt).with_grader(move |run, _| bfcl::grade(run, &task.calls)),
        );
    }
    let (builder, tools) =
        (flags.builder(remembering(flags.model.load().await?), LIMITS), Arc::new(tools));

    let mut experiment = flags.experiment(cases);
    for &agent in &flags.agents {
        let (builder, tools) = (builder.clone(), tools.clone());
        experiment = experiment.variant(agent.name(), move |trial| {
            let builder = agent.switch(builder().tools(tools[trial.case()].clone()));
            Ok(builder.stop_when(|run| bfcl::own_calls(run).next().is_some()).build()?)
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
