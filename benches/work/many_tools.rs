//! What does it cost to defer tools? Every task gets the tools of all the tasks.

use handloop::{AnyTool, Loop, LoopBuilder, testing::ScriptedModel};
use handloop_eval::Case;
use handloop_fs::{find_tools, find_tools_for_prompt};

use crate::{
    Flags, Limits,
    bfcl::{self, Definition, Task},
};

/// On a CPU, the first reading of all the definitions takes most of an hour.
const LIMITS: Limits = Limits { steps: 4, reply_tokens: 300, seconds: 7200 };

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    let (tasks, tools) = pooled(flags)?;
    println!("{} tasks, {} tools", tasks.len(), tools.len());
    recall(&tasks, &tools).await?;

    let builder = flags.builder(flags.model.load().await?, LIMITS);
    // One variant after the other, so that a server keeps the long prompt in its cache.
    for variant in ["deferred", "all"] {
        let mut cases = Vec::new();
        for task in pooled(flags)?.0 {
            let case = Case::new(task.id, task.prompt);
            cases.push(case.with_grader(move |run, _| bfcl::grade(run, &task.calls)));
        }
        let (builder, tools) = (builder.clone(), tools.clone());
        let experiment = flags.named_experiment(&format!("tools-{variant}"), cases);
        let experiment = experiment.variant(variant, move |_| {
            let builder = match variant {
                "deferred" => deferring(builder(), &tools),
                _ => builder().tools(tools.clone()),
            };
            Ok(builder.stop_when(|run| bfcl::own_calls(run).next().is_some()).build()?)
        });
        println!("{}", experiment.run().await?);
    }
    Ok(())
}

/// Of tools with one name the first is kept, and a task that needs another is left out. So is one
/// that wants no call, since another task's tool may fit it.
fn pooled(flags: &Flags) -> anyhow::Result<(Vec<Task>, Vec<AnyTool>)> {
    let (mut tasks, mut pool) = (bfcl::tasks(flags)?, Vec::<Definition>::new());
    for definition in tasks.iter().flat_map(|task| &task.tools) {
        if pool.iter().all(|kept| kept.name != definition.name) {
            pool.push(definition.clone());
        }
    }
    tasks.retain(|task| {
        let is_needed = |tool: &&Definition| task.calls.iter().any(|call| call.name == tool.name);
        !task.calls.is_empty()
            && task.tools.iter().filter(is_needed).all(|tool| pool.contains(tool))
    });
    Ok((tasks, pool.iter().map(bfcl::tool).collect()))
}

fn deferring(builder: LoopBuilder, tools: &[AnyTool]) -> LoopBuilder {
    let tools = tools.iter().cloned().map(AnyTool::deferred);
    builder.tools(tools).tool(find_tools()).first_look(find_tools_for_prompt)
}

/// How often the first look finds the right tools. It needs no model.
async fn recall(tasks: &[Task], tools: &[AnyTool]) -> anyhow::Result<()> {
    let (mut right, mut found) = (0, 0);
    for task in tasks {
        let model = ScriptedModel::new().text("Done.");
        deferring(Loop::builder(model.clone()), tools).build()?.prompt(&task.prompt).await?;
        let offered = &model.requests()[0].tools;
        let is_offered = |name: &str| offered.iter().any(|tool| tool.name() == name);
        right += usize::from(task.calls.iter().all(|call| is_offered(&call.name)));
        found += offered.len() - 1;
    }
    let mean = found as f64 / tasks.len() as f64;
    println!("the right tools were found for {right} tasks, among {mean:.1} on average");
    Ok(())
}
