//! Loads of ten times the usual size. `.ci/full stress` runs each under a cap on memory and time.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use handloop::{
    AnyTool, Deltas, Event, FileJournal, JsonSchema, Loop, Model, ModelError, ModelInfo, Request,
    Response, Run, Status, Value, async_trait, json, schemars, testing::ScriptedModel, tool_fn,
};
use handloop_fs::Workspace;

const DEPTH: usize = 60;

/// A model that keeps nothing, and makes each reply from the number of its request.
struct Counting<F> {
    requests: AtomicUsize,
    reply: F,
}

fn counting<F: Fn(usize, Request<'_>, Deltas<'_>) -> Response>(reply: F) -> Counting<F> {
    Counting { requests: AtomicUsize::new(0), reply }
}

#[async_trait]
impl<F> Model for Counting<F>
where
    F: Fn(usize, Request<'_>, Deltas<'_>) -> Response + Send + Sync + 'static,
{
    fn info(&self) -> ModelInfo {
        ModelInfo::new("stress", "counting")
    }

    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        Ok((self.reply)(self.requests.fetch_add(1, Ordering::Relaxed), request, deltas))
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
enum Tagged {
    Number(i64),
    Add(Box<Tagged>, Box<Tagged>),
    Multiply(Box<Tagged>, Box<Tagged>),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only the schema is used")]
enum Untagged {
    Number(i64),
    Scaled { inner: Box<Untagged>, factor: i64 },
    Shifted { inner: Box<Untagged>, offset: i64 },
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Holding<T> {
    value: T,
}

fn saving(schema: Value) -> AnyTool {
    tool_fn("save", "Saves.", async |_: Value| Ok("saved".into())).with_schema(schema)
}

/// The call must be refused in few words, and the run must go on.
async fn refuses(schema: Value, value: Value) -> Result<()> {
    let model = ScriptedModel::new().call("save", json!({ "value": value })).text("Done.");
    let run = Loop::builder(model).tool(saving(schema)).build()?.prompt("Go.").await?;
    let Some((_, result)) = run.turn_calls().next() else { bail!("the call has no result") };
    ensure!(result.status() != Status::Ok, "the call ran");
    ensure!(result.text().len() <= 32 << 10, "a refusal of {} bytes", result.text().len());
    ensure!(run.answer() == Some("Done."));
    Ok(())
}

/// A bad leaf inside `depth` levels.
fn nested(depth: usize, leaf: &str, wrap: impl Fn(Value) -> Value) -> Value {
    let mut value = json!({ "Number": leaf });
    for _ in 0..depth {
        value = wrap(value);
    }
    value
}

/// Alternatives that overlap, as an MCP server may write them.
fn overlapping_schema() -> Value {
    let node = json!({"$ref": "#/$defs/node"});
    let branch = json!({"type": "object", "properties": {"inner": node}, "required": ["inner"]});
    let alternatives = json!({"anyOf": [{"type": "integer"}, branch, branch, branch]});
    json!({"type": "object", "properties": {"value": node}, "$defs": {"node": alternatives}})
}

async fn wrong_choices() -> Result<()> {
    let colours: Vec<_> = (0..6000).map(|n| format!("colour_{n}")).collect();
    let list = json!({"type": "array", "items": {"enum": colours}});
    let schema = json!({"type": "object", "properties": {"value": list}});
    refuses(schema, json!(vec!["colour_x"; 500_000])).await
}

async fn unread_watcher() -> Result<()> {
    const DELTAS: usize = 10_000_000;
    let model = counting(|_, _, deltas| {
        for _ in 0..DELTAS {
            deltas.text("a ");
        }
        Response::text("Done.")
    });
    let mut run = Run::new("Go.");
    let mut events = run.events();
    Loop::builder(model).build()?.run(&mut run).await?;
    let mut bytes = 0;
    while let Some(event) = events.next().await {
        if let Event::Text(piece) = event {
            bytes += piece.len();
        }
    }
    ensure!(bytes == 2 * DELTAS, "{bytes} bytes arrived");
    Ok(())
}

async fn removed_journal() -> Result<()> {
    const STEPS: usize = 10_000;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.jsonl");
    let journal = path.clone();
    let model = counting(move |step, _, _| {
        if step == STEPS {
            return Response::text("Done.");
        }
        if step % 1000 == 500 {
            fs::remove_file(&journal).expect("the journal was written again");
        }
        Response::call("save", json!({ "step": step }))
    });
    let save = saving(json!({"type": "object", "properties": {"step": {"type": "integer"}}}));
    let agent = Loop::builder(model).tool(save).max_steps(2 * STEPS as u32).build()?;
    let mut run = Run::new("Go.");
    run.skip_screening();
    run.keep_in(FileJournal::open(&path).await?).await?;
    agent.run(&mut run).await?;
    ensure!(run.answer() == Some("Done."), "{:?}", run.outcome());
    ensure!(FileJournal::load(&path).await?.messages() == run.messages());
    Ok(())
}

/// Each run is dropped or cancelled in the middle of a call, and is then taken up again.
async fn interrupted_runs() -> Result<()> {
    let model = counting(|_, request, _| {
        if request.messages().len() == 1 {
            return Response::call("wait", "{}");
        }
        Response::text("Done.")
    });
    let wait = tool_fn("wait", "Waits.", async |(): ()| {
        tokio::time::sleep(Duration::from_millis(500)).await;
        Ok("waited".into())
    });
    let wait = wait.with_effect(handloop::Effect::Read);
    let agent = std::sync::Arc::new(Loop::builder(model).tool(wait).build()?);
    let mut runs = tokio::task::JoinSet::new();
    for number in 0..100_000 {
        let agent = agent.clone();
        runs.spawn(async move {
            let mut run = Run::new("Go.");
            let soon = Duration::from_millis(1);
            if number % 2 == 0 {
                tokio::select! {
                    biased;
                    () = tokio::time::sleep(soon) => {}
                    outcome = agent.run(&mut run) => bail!("not interrupted: {outcome:?}"),
                }
            } else {
                let handle = run.handle();
                let cancel = async {
                    tokio::time::sleep(soon).await;
                    handle.cancel();
                };
                tokio::join!(agent.run(&mut run), cancel).0?;
                run.push("Go on.");
            }
            agent.run(&mut run).await?;
            ensure!(run.answer() == Some("Done."), "run {number}: {:?}", run.outcome());
            Ok(())
        });
    }
    runs.join_all().await.into_iter().collect()
}

async fn long_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("long.txt");
    let text: String = (0..500_000).map(|n| format!("line {n}\n")).collect();
    fs::write(&path, &text)?;
    let workspace = Workspace::open(folder.path())?;
    let tools = [workspace.read_file(), workspace.write_file()];
    let agent = Loop::builder(ScriptedModel::new()).tools(tools).build()?;
    let mut run = Run::new("Go.");
    let rewrite = json!({"path": "long.txt", "content": "short\n"});
    let mut offset = 1;
    loop {
        let page = json!({"path": "long.txt", "offset": offset});
        let page = agent.call_tool(&run, "read_file", page).await?;
        run.observe(&page);
        let Some((_, next)) = page.result().text().rsplit_once("use `offset` ") else { break };
        offset = next.trim_end_matches(['.', ']', '\n']).parse()?;
        let early = agent.call_tool(&run, "write_file", rewrite.clone()).await?;
        ensure!(early.result().status() != Status::Ok, "written before line {offset} was seen");
    }
    let last = agent.call_tool(&run, "write_file", rewrite).await?;
    ensure!(fs::read_to_string(&path)? == "short\n", "{}", last.result().text());
    Ok(())
}

async fn many_files() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for file in 0..30_000 {
        let package = folder.path().join(format!("package_{}", file / 100));
        fs::create_dir_all(&package)?;
        let function = |n| format!("def load_order_{file}_{n}(price):\n    return price * {n}\n\n");
        let source: String = (0..100).map(function).collect();
        fs::write(package.join(format!("module_{file}.py")), source)?;
    }
    fs::write(folder.path().join("tax.py"), "def order_tax(price):\n    return price / 5\n")?;
    let started = Instant::now();
    let search = Workspace::open(folder.path())?.find_passages();
    let found = search.call(json!({"query": "What is the tax on the price of an order?"})).await;
    let found = found.map_err(|error| anyhow::anyhow!("{}", error.message()))?;
    println!("the search alone: {:.1?}", started.elapsed());
    ensure!(found.as_text().contains("price / 5"), "{}", found.as_text());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let tagged = schemars::schema_for!(Holding<Tagged>).to_value();
    let untagged = schemars::schema_for!(Holding<Untagged>).to_value();
    let load = std::env::args().nth(1).unwrap_or_default();
    match load.as_str() {
        "tagged" => {
            refuses(tagged, nested(DEPTH, "seven", |inner| json!({"Add": [{"Number": 1}, inner]})))
                .await
        }
        "bushy" => {
            refuses(tagged, nested(17, "seven", |inner| json!({"Add": [inner, inner]}))).await
        }
        "heavy" => {
            let leaf = "x".repeat(8_000_000);
            refuses(tagged, nested(DEPTH, &leaf, |inner| json!({"Add": [{"Number": 1}, inner]})))
                .await
        }
        "untagged" => {
            refuses(untagged, nested(DEPTH, "seven", |inner| json!({"inner": inner, "offset": 1})))
                .await
        }
        "overlapping" => {
            refuses(overlapping_schema(), nested(DEPTH, "seven", |inner| json!({"inner": inner})))
                .await
        }
        "choices" => wrong_choices().await,
        "watcher" => unread_watcher().await,
        "journal" => removed_journal().await,
        "runs" => interrupted_runs().await,
        "file" => long_file().await,
        "search" => many_files().await,
        "--bench" => {
            println!("SKIPPED: no load was named. `.ci/full stress` runs them all.");
            Ok(())
        }
        _ => bail!("there is no load called `{load}`"),
    }
}
