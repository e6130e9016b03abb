//! Does the default loop get work done with a user's own tools? These are the multi-turn tasks of the
//! Berkeley Function Calling Leaderboard. A trial ends at its first wrong turn.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use handloop::{AnyTool, Change, Effect, Run, ToolError, ToolOptions, Value, tool_fn};
use handloop_eval::{Case, Grade, Results};

use crate::{
    Agent, Flags, Limits,
    peer::Peer,
    remembering::remembering,
    services::{Function, Services, Task},
};

const LIMITS: Limits = Limits { steps: 12, reply_tokens: 150, seconds: 3600 };
/// No task has more turns.
const MOST_TURNS: usize = 8;

/// Of the trial under way.
#[derive(Default)]
struct Score {
    right_turns: usize,
    stray_writes: u32,
}

pub async fn measure(flags: &Flags) -> anyhow::Result<()> {
    anyhow::ensure!(flags.concurrency == 1, "the services serve one trial at a time");
    let services = Services::start(&flags.out.join("bfcl"))?;
    let mut tasks = services.tasks(&flags.category)?;
    let remainder = if flags.tuning { 1 } else { 2 };
    tasks.retain(|task| task.number % 3 == remainder && task.tools.len() <= flags.most_tools);
    // A model reads the definitions once for all the tasks that begin with them.
    tasks.sort_by(|one, other| one.services.cmp(&other.services));
    let tasks: Vec<_> = tasks.into_iter().map(Arc::new).collect();

    let score = Arc::new(Mutex::new(Score::default()));
    let cases = tasks.iter().map(|task| case(task, &services, &score)).collect();
    let mut experiment = flags.named_experiment(&format!("turns-{}", flags.category), cases);
    for turn in 1..=MOST_TURNS {
        let score = score.clone();
        experiment = experiment
            .measure(format!("turn {turn}"), move |_, _| score.lock().unwrap().right_turns >= turn);
    }
    let strays = score.clone();
    experiment =
        experiment.measure("no stray write", move |_, _| strays.lock().unwrap().stray_writes == 0);

    let model = remembering(flags.model.load().await?);
    let tasks: Arc<BTreeMap<_, _>> =
        Arc::new(tasks.into_iter().map(|task| (name(&task), task)).collect());
    for &agent in &flags.agents {
        let is_peer = matches!(agent, Agent::Rig | Agent::Yoagent);
        let peer = is_peer.then(|| Peer::build(agent, flags, model.clone(), LIMITS)).transpose()?;
        let builder = flags.builder(model.clone(), LIMITS);
        let (tasks, services, score) = (tasks.clone(), services.clone(), score.clone());
        experiment = experiment.variant(agent.name(), move |trial| {
            let task = &tasks[trial.case()];
            services.begin(&task.id)?;
            *score.lock().unwrap() = Score::default();
            if let Some(peer) = &peer {
                return Ok(peer.agent(task.clone(), services.clone())?);
            }
            let (early, late): (Vec<_>, Vec<_>) =
                task.tools.iter().partition(|function| function.from_turn == 0);
            let tool = |function| tool(function, &services);
            let builder = builder()
                .tools(early.into_iter().map(tool))
                .tools(late.into_iter().map(tool).map(handloop::AnyTool::hidden));
            Ok(agent.switch(builder).build()?)
        });
    }
    print(&experiment.run().await?);
    Ok(())
}

fn name(task: &Task) -> String {
    format!("{}/{}", task.services.join("+"), task.number)
}

fn case(task: &Arc<Task>, services: &Services, score: &Arc<Mutex<Score>>) -> Case {
    let case = Case::new(name(task), task.turns[0].as_str());
    let (turns, graded) = (task.turns.len(), score.clone());
    let grade = move |_: &Run, _: &_| match graded.lock().unwrap().right_turns {
        0 => Grade::Failure,
        right if right < turns => Grade::Partial,
        _ => Grade::Success,
    };
    let (task, services, score) = (task.clone(), services.clone(), score.clone());
    case.with_grader(grade).with_next_prompt(move |run, _| {
        let (marks, score) = (services.end_turn().unwrap(), &mut *score.lock().unwrap());
        score.stray_writes = marks.stray_writes;
        if !marks.is_right {
            return None;
        }
        score.right_turns += 1;
        for function in task.tools.iter().filter(|function| function.from_turn == score.right_turns)
        {
            run.change(Change::Offer(function.name.clone()));
        }
        Some(task.turns.get(score.right_turns)?.as_str().into())
    })
}

fn tool(function: &Function, services: &Services) -> AnyTool {
    let (name, services) = (function.name.clone(), services.clone());
    let call = move |arguments: Value| {
        let returned = services.call(&name, &arguments).unwrap();
        async move {
            if returned.is_error {
                Err(ToolError::new(returned.text))
            } else {
                Ok(returned.text.into())
            }
        }
    };
    let effect = if function.is_write { Effect::Write } else { Effect::Read };
    tool_fn(&function.name, &function.description, call)
        .with_schema(function.parameters.clone())
        .with_options(ToolOptions::new(effect))
}

fn print(results: &Results) {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for row in results.rows() {
        rows.entry(&row.variant).or_default().push(row);
    }
    for (variant, rows) in rows {
        let count = |measure: &str| rows.iter().filter(|row| row.measures[measure]).count();
        let turns: usize = (1..=MOST_TURNS).map(|turn| count(&format!("turn {turn}"))).sum();
        let whole = rows.iter().filter(|row| row.grade == Grade::Success).count();
        let (tasks, first) = (rows.len(), count("turn 1"));
        let strays = tasks - count("no stray write");
        println!(
            "{variant}: of {tasks} tasks, {first} first turns, {turns} turns, {whole} whole, {strays} with a stray write"
        );
    }
}
