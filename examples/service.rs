//! An HTTP service for `useChat` and AG-UI. Its `/runs` route is a protocol of its own, which streams
//! a run's events, cancels it when the client leaves, and resumes it.
//!
//!     cargo run --release --features service --example service -- --root examples/sample
//!     curl -N 127.0.0.1:3000/runs/first -d "Which port does the station use?"
//!     curl -N 127.0.0.1:3000/runs/first -X POST    # resumes, after a disconnect or a restart
//!
//! It has no users or permissions, so by default it listens only on loopback.

use std::{convert::Infallible, net::IpAddr, path::PathBuf, sync::Arc};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use clap::Parser;
use futures::stream;
use handloop::{Error, FileJournal, JournalErrorKind, Loop, Run, json};
use handloop_agents::passages_for_prompt;
use handloop_examples::{ModelFlags, log_errors, note};
use handloop_fs::Workspace;
use handloop_ui::{Chat, Chats, ag_ui, ai_sdk};
use tokio::{net::TcpListener, sync::mpsc};

#[derive(Parser)]
struct Arguments {
    /// The address to listen on. Whoever can reach it can use the tools
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    host: IpAddr,

    /// A name under which it is reached, besides localhost and its addresses
    #[arg(long = "name", value_name = "HOST")]
    names: Vec<String>,

    /// The port
    #[arg(long, default_value = "3000")]
    port: u16,

    /// The folder that the tools can reach
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,

    /// Let a chat page's agent change files, each time with the user's approval
    #[arg(long)]
    edit: bool,

    /// The folder for the runs' journals
    #[arg(long, value_name = "DIR", default_value = "target/runs")]
    journals: PathBuf,

    #[command(flatten)]
    model: ModelFlags,
}

struct Service {
    agent: Loop,
    journals: PathBuf,
}

type Id = Path<String>;
type Refusal = (StatusCode, String);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { host, names, port, root, edit, journals, model } = Arguments::parse();
    log_errors();
    tokio::fs::create_dir_all(&journals).await?;
    let listener = TcpListener::bind((host, port)).await?;
    let workspace = Workspace::builder(root).hide_path(&journals).open()?;
    let agent = Loop::builder(model.load().await?)
        .settings(model.settings())
        .instructions("You answer questions about the files of a project. Search them first.")
        .tools(workspace.reading_tools())
        .build()?;

    let mut for_pages =
        agent.to_builder().tool(workspace.find_passages()).first_look(passages_for_prompt);
    if edit {
        for_pages = for_pages.tools(workspace.writing_tools()).ask_before_changes();
    }
    let folder = journals.clone();
    let chats = Chats::new(for_pages.build()?, move |chat| open_chat(folder.clone(), chat));
    // Whoever chats here owns the files, and so approves the changes.
    let mut chats = chats.let_client_decide(|_| true).allow_client_tools(true);
    for name in names {
        chats = chats.allow_host(name);
    }
    let routes = Router::new()
        .route("/runs/{name}", post(turn))
        .with_state(Arc::new(Service { agent, journals }))
        .merge(use_chat_routes().merge(ag_ui_routes()).with_state(chats.clone()))
        .layer(middleware::from_fn_with_state(chats, refuse_strangers));
    note(format!("Listening on http://{}", listener.local_addr()?));
    Ok(axum::serve(listener, routes).await?)
}

/// Any page that the user visits can send requests to this machine.
async fn refuse_strangers(State(chats): State<Chats>, request: Request, next: Next) -> Response {
    match chats.refuse_stranger(&request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    }
}

fn use_chat_routes() -> Router<Chats> {
    let respond = async |State(chats), request: Request| ai_sdk::respond(&chats, request).await;
    let messages = async |State(chats), Path(id): Id| ai_sdk::messages(&chats, &id).await;
    let reconnect = async |State(chats), Path(id): Id| ai_sdk::reconnect(&chats, &id).await;
    Router::new()
        .route("/api/chat", post(respond))
        .route("/api/chat/{id}", get(messages))
        .route("/api/chat/{id}/stream", get(reconnect))
        .route("/api/chat/{id}/stop", post(stop))
}

fn ag_ui_routes() -> Router<Chats> {
    let respond = async |State(chats), request: Request| ag_ui::respond(&chats, request).await;
    let reconnect = async |State(chats), request: Request| ag_ui::reconnect(&chats, request).await;
    Router::new()
        .route("/ag-ui", post(respond))
        .route("/ag-ui/connect", post(reconnect))
        .route("/ag-ui/{id}/stop", post(stop))
}

async fn stop(State(chats): State<Chats>, Path(id): Id) {
    chats.cancel(&id).await;
}

async fn open_chat(journals: PathBuf, chat: Chat) -> Result<Run, Error> {
    let path = journals.join(chat.id()).with_extension("jsonl");
    // A page looks for its conversation before there is one, which should leave no file.
    if chat.is_only_read() && tokio::fs::try_exists(&path).await.is_ok_and(|exists| !exists) {
        return Ok(Run::default());
    }
    Run::open(FileJournal::open(path).await?).await
}

/// A prompt begins the run or its next turn. Without one, the run goes on where it was.
async fn turn(
    State(service): State<Arc<Service>>,
    Path(name): Path<String>,
    prompt: String,
) -> Result<impl IntoResponse, Refusal> {
    let resumes = prompt.trim().is_empty();
    let mut run = service.open(&name, resumes).await?;
    if resumes {
        run.reopen()
    } else {
        run.push(prompt)
    }

    // axum drops a response whose client has left. The run is a task of its own, so that it can
    // then end in good order rather than be dropped too.
    let (client, mut sent) = mpsc::channel(16);
    tokio::spawn(drive(service.agent.clone(), run, client));
    Ok(Sse::new(stream::poll_fn(move |cx| {
        sent.poll_recv(cx).map(|event| event.map(Ok::<_, Infallible>))
    })))
}

async fn drive(agent: Loop, mut run: Run, client: mpsc::Sender<sse::Event>) {
    let (mut events, handle) = (run.events(), run.handle());
    let forward = async {
        while let Some(event) = events.next().await {
            let _ = client.send(sse::Event::default().data(json!(event).to_string())).await;
        }
    };
    let cancel = async {
        tokio::select! {
            () = forward => {}
            () = client.closed() => handle.cancel(),
        }
    };
    let (result, ()) = tokio::join!(agent.run(&mut run), cancel);
    // This unlocks the journal, before the client learns that it may send again.
    drop(run);
    if let Err(error) = result {
        note(format!("{error:?}"));
    }
}

impl Service {
    async fn open(&self, name: &str, must_exist: bool) -> Result<Run, Refusal> {
        if name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            let rule = "A run's name is up to 64 letters, digits and hyphens.\n";
            return Err((StatusCode::BAD_REQUEST, rule.into()));
        }
        let path = self.journals.join(name).with_extension("jsonl");
        if must_exist && !tokio::fs::metadata(&path).await.is_ok_and(|file| file.len() > 0) {
            return Err((StatusCode::NOT_FOUND, "There is no such run. Send a prompt.\n".into()));
        }
        let journal = FileJournal::open(path).await.map_err(|error| match error.kind() {
            JournalErrorKind::Conflict => (StatusCode::CONFLICT, "The run is under way.\n".into()),
            _ => internal(error),
        })?;
        Run::open(journal).await.map_err(internal)
    }
}

/// The cause can name paths and addresses, so it goes to the log and not to the client.
fn internal(error: impl Into<anyhow::Error>) -> Refusal {
    note(format!("{:#}", error.into()));
    (
        StatusCode::INTERNAL_SERVER_ERROR,
        "The run cannot be opened. The service's log says why.\n".into(),
    )
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;
    use handloop::{Stop, testing::ScriptedModel};

    use super::*;

    #[tokio::test]
    async fn a_run_whose_client_left_is_cancelled_and_can_be_resumed() {
        let (folder, model) =
            (tempfile::tempdir().unwrap(), ScriptedModel::new().hang().text("Hi."));
        let agent = Loop::builder(model).build().unwrap();
        let service = Arc::new(Service { agent, journals: folder.path().into() });
        let post = async |name: &str, prompt: &str| {
            turn(State(service.clone()), Path(name.into()), prompt.into()).await.into_response()
        };
        assert_eq!(post("../a", "Hello").await.status(), StatusCode::BAD_REQUEST);
        assert_eq!(post("a", "").await.status(), StatusCode::NOT_FOUND);

        let mut body = post("a", "Hello").await.into_body().into_data_stream();
        body.next().await.unwrap().unwrap();
        assert_eq!(post("a", "").await.status(), StatusCode::CONFLICT);
        drop(body);
        let stop = loop {
            if let Ok(run) = service.open("a", true).await {
                break run.outcome().unwrap().stop();
            }
        };
        assert_eq!(stop, Stop::Cancelled);

        let body = axum::body::to_bytes(post("a", "").await.into_body(), 1 << 20).await.unwrap();
        assert!(str::from_utf8(&body).unwrap().contains(r#""answer":"Hi.""#));
    }
}
