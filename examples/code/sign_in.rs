//! Signing in to an MCP server from a terminal, which need not be on the browser's machine.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, IsTerminal},
    path::PathBuf,
};

use handloop::{async_trait, serde_json};
use handloop_examples::note;
use handloop_mcp::SignIn;
use tokio::sync::Mutex;

use crate::read_line;

/// Servers connect at once, and there is one terminal and one file.
static TERMINAL: Mutex<()> = Mutex::const_new(());
static STORE: Mutex<()> = Mutex::const_new(());

pub struct ByPasting;

#[async_trait]
impl SignIn for ByPasting {
    fn redirect_url(&self) -> String {
        "http://127.0.0.1:8765/signed-in".into()
    }

    async fn authorize(&self, url: &str) -> io::Result<String> {
        if !io::stdin().is_terminal() {
            return Err(io::Error::other("there is no terminal to sign in on"));
        }
        let _turn = TERMINAL.lock().await;
        note(format!(
            "Sign in at {url}\nThe page after that will not load. Paste its address here:"
        ));
        read_line().await.ok_or_else(|| io::Error::other("nothing was pasted"))
    }

    async fn load(&self, server: &str) -> io::Result<Option<String>> {
        Ok(stored()?.remove(server))
    }

    async fn save(&self, server: &str, tokens: Option<&str>) -> io::Result<()> {
        let _turn = STORE.lock().await;
        let mut all = stored()?;
        match tokens {
            Some(tokens) => all.insert(server.into(), tokens.into()),
            None => all.remove(server),
        };
        fs::create_dir_all(state_folder()?)?;
        // Only its owner can read a temporary file, and it takes the old one's place whole.
        let file = tempfile::NamedTempFile::new_in(state_folder()?)?;
        serde_json::to_writer(&file, &all)?;
        file.persist(state_folder()?.join(FILE))?;
        Ok(())
    }
}

const FILE: &str = "mcp-tokens.key";

pub fn state_folder() -> io::Result<PathBuf> {
    Ok(std::env::home_dir().ok_or(io::ErrorKind::NotFound)?.join(".local/state/handloop"))
}

fn stored() -> io::Result<BTreeMap<String, String>> {
    match fs::read(state_folder()?.join(FILE)) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        read => Ok(serde_json::from_slice(&read?)?),
    }
}
