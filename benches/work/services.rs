//! BFCL's tasks, with the simulated services and the checker of its conversations. They come from `services.py`.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use anyhow::Context;
use handloop::{Value, json, serde_json};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const PACKAGES: [&str; 2] = ["bfcl-eval==2026.3.23", "mpmath==1.3.0"];

#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub number: u32,
    pub services: Vec<String>,
    pub tools: Vec<Function>,
    pub turns: Vec<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Function {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub is_write: bool,
    /// The turn from which it is on offer.
    pub from_turn: usize,
}

#[derive(Deserialize, Serialize)]
pub struct Returned {
    pub text: String,
    pub is_error: bool,
}

#[derive(Deserialize)]
pub struct Marks {
    pub is_right: bool,
    /// The writes so far that the task's answer does not have.
    pub stray_writes: u32,
}

/// Downloads the package into `folder`, without the many others that its own runner needs.
pub fn download(folder: &Path) -> anyhow::Result<()> {
    if !folder.join("bfcl_eval").exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"]).arg(folder);
        anyhow::ensure!(pip.args(PACKAGES).status()?.success(), "pip cannot install {PACKAGES:?}");
    }
    Ok(())
}

/// It serves one attempt at a time.
#[derive(Clone)]
pub struct Services(Arc<Mutex<Child>>);

impl Services {
    pub fn start(folder: &Path) -> anyhow::Result<Self> {
        download(folder)?;
        let mut python = Command::new("python3");
        python
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/work/services.py"))
            .env("PYTHONPATH", folder);
        Ok(Self(Arc::new(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?.into())))
    }

    pub fn tasks(&self, category: &str) -> anyhow::Result<Vec<Task>> {
        self.ask(&json!({ "list": category }))
    }

    pub fn single_requests(&self, category: &str) -> anyhow::Result<Vec<crate::bfcl::Task>> {
        self.ask(&json!({ "single": category }))
    }

    pub fn begin(&self, task: &str) -> anyhow::Result<()> {
        self.ask(&json!({ "begin": task }))
    }

    pub fn call(&self, name: &str, arguments: &Value) -> anyhow::Result<Returned> {
        self.ask(&json!({ "call": name, "arguments": arguments }))
    }

    pub fn end_turn(&self) -> anyhow::Result<Marks> {
        self.ask(&json!("end_turn"))
    }

    fn ask<T: DeserializeOwned>(&self, request: &Value) -> anyhow::Result<T> {
        let child = &mut *self.0.lock().unwrap();
        writeln!(child.stdin.as_mut().context("no stdin")?, "{request}")?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no stdout")?).read_line(&mut line)?;
        serde_json::from_str(&line).context("services.py has failed")
    }
}
