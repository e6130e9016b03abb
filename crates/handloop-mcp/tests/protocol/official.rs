//! Against the official SDKs and reference servers, in both directions. `.ci/full mcp` installs them in
//! a folder, with the programs of `peers`.

use std::{
    io,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use handloop::{Effect, async_trait, json};
use handloop_mcp::{Connection, ErrorKind, SignIn};
use tokio::process::{Child, Command};

use crate::{
    asking::{answering, it_offers_everything, progress_of},
    call, eventually, serving,
};

/// With so little time, the older handshake is tried first.
const HURRIED: Duration = Duration::from_secs(20);

pub async fn all(folder: &str) {
    let folder = std::path::absolute(folder).unwrap();
    let python = |file: &str| [folder.join("bin/python"), folder.join(file)];
    let node = |file: &str| ["node".into(), folder.join(file)];
    for limit in [Duration::from_secs(60), HURRIED] {
        for server in [python("server.py"), node("server.mjs")] {
            println!("{server:?}, {limit:?}");
            it_offers_everything(on_stdio(&server).start_timeout(limit)).await;
        }
        let (_server, url) = at_a_url(&python("server.py"), "http").await;
        it_offers_everything(Connection::url(url).start_timeout(limit)).await;
    }
    signing_in(&python("server.py")).await;

    let programs = folder.join("node_modules/.bin");
    the_filesystem_server(&programs.join("mcp-server-filesystem")).await;
    let everything = [programs.join("mcp-server-everything")];
    the_server_of_everything(on_stdio(&everything)).await;
    the_time_server(&folder.join("time/bin/mcp-server-time")).await;

    let (program, url) = (std::env::current_exe().unwrap(), serving::over_http(Some("dummy")));
    for [runner, client] in [python("client.py"), node("client.mjs")] {
        let status = Command::new(runner).arg(client).arg(&program).arg(&url).status().await;
        assert!(status.unwrap().success());
    }
    println!("the official SDKs and servers passed");
}

fn on_stdio(command: &[PathBuf]) -> Connection {
    Connection::command(&command[0], &command[1..]).env("PATH", std::env::var_os("PATH").unwrap())
}

async fn at_a_url(command: &[PathBuf], mode: &str) -> (Child, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = Command::new(&command[0]);
    server.args(&command[1..]).args([mode, &address.port().to_string()]).kill_on_drop(true);
    let server = server.spawn().unwrap();
    eventually(async || TcpStream::connect(address).is_ok()).await;
    (server, format!("http://{address}/mcp"))
}

#[derive(Clone, Default)]
struct Browser {
    tokens: Arc<Mutex<Option<String>>>,
    visits: Arc<Mutex<u32>>,
    forges_state: bool,
}

#[async_trait]
impl SignIn for Browser {
    fn redirect_url(&self) -> String {
        "http://127.0.0.1:1/done".into()
    }

    async fn authorize(&self, url: &str) -> io::Result<String> {
        *self.visits.lock().unwrap() += 1;
        let browser = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let page = browser.build().unwrap().get(url).send().await.unwrap();
        let redirected = page.headers()["location"].to_str().unwrap();
        Ok(redirected.replace("state=", if self.forges_state { "state=x" } else { "state=" }))
    }

    async fn load(&self, _: &str) -> io::Result<Option<String>> {
        Ok(self.tokens.lock().unwrap().clone())
    }

    async fn save(&self, _: &str, tokens: Option<&str>) -> io::Result<()> {
        *self.tokens.lock().unwrap() = tokens.map(String::from);
        Ok(())
    }
}

async fn signing_in(server: &[PathBuf]) {
    let (_server, url) = at_a_url(server, "oauth").await;
    let refusal = Connection::url(&url).connect().await.unwrap_err();
    assert!(refusal.to_string().contains("credentials"), "{refusal}");
    let forging = Connection::url(&url).oauth(Browser { forges_state: true, ..Browser::default() });
    assert_eq!(forging.connect().await.unwrap_err().kind(), ErrorKind::SignIn);

    let browser = Browser::default();
    for _ in 0..2 {
        let tools = Connection::url(&url).oauth(browser.clone()).connect().await.unwrap().tools();
        let before = browser.tokens.lock().unwrap().clone().unwrap();
        call(&tools, "revoke").await.unwrap();
        assert_eq!(call(&tools, "count").await.unwrap().as_text(), "Counted.");
        assert_ne!(browser.tokens.lock().unwrap().clone().unwrap(), before);
    }
    assert_eq!(*browser.visits.lock().unwrap(), 1);
}

async fn the_filesystem_server(program: &Path) {
    let root = tempfile::tempdir().unwrap();
    let tools =
        on_stdio(&[program.into(), root.path().into()]).trusted().connect().await.unwrap().tools();
    let tool = |name| tools.iter().find(|tool| tool.name() == name).unwrap();
    let (path, read) = (root.path().join("note.txt"), tool("read_text_file"));
    tool("write_file").call(json!({"path": path, "content": "héllo"})).await.unwrap();
    assert_eq!(read.call(json!({ "path": path })).await.unwrap().as_text(), "héllo");
    assert_eq!(read.options().effect(), Effect::Read);
    read.call(json!({"path": root.path().join("missing")})).await.unwrap_err();
}

async fn the_server_of_everything(connection: Connection) {
    let (sender, left_out) = std::sync::mpsc::channel();
    let connection = connection.on_left_out(move |why| sender.send(why.to_string()).unwrap());
    let client = connection.elicitation().connect().await.unwrap();
    // It adds some tools only once it knows what the client can do.
    let asker = "trigger-elicitation-request";
    eventually(async || client.tools().iter().any(|tool| tool.name() == asker)).await;
    assert!(left_out.try_recv().unwrap().contains("`simulate-research-query` is left out"));
    assert!(answering(&client, asker, json!({"name": "Ada"})).await.contains("Ada"));

    let slow = json!({"duration": 1, "steps": 2});
    assert!(
        progress_of(&client, "trigger-long-running-operation", slow).await.starts_with("1 of 2")
    );
    assert!(
        call(&client.tools(), "list_resources").await.unwrap().as_text().contains("{resourceId}")
    );
    assert!(!client.instructions().is_empty());
    assert!(
        client.prompt("args-prompt", &[("city", "Lima")]).await.unwrap()[0].text().contains("Lima")
    );
    client.prompt("args-prompt", &[]).await.unwrap_err();
}

async fn the_time_server(program: &Path) {
    let tools =
        on_stdio(&[program.into()]).only(["get_current_time"]).connect().await.unwrap().tools();
    assert!(tools[0].call(json!({"timezone": "UTC"})).await.unwrap().as_text().contains("+00:00"));
}
