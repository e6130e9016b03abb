//! The `mcpServers` file, as Claude, Cursor and others write it.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Read,
    path::{Path, PathBuf},
};

use handloop::Value;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    connection::Connection,
    error::{Error, ErrorKind},
    escapes, restrictions,
};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The file's authors count on these, since the official clients pass them on.
const INHERITED: [&str; 16] = [
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "USER",
    "APPDATA",
    "COMSPEC",
    "LOCALAPPDATA",
    "PATHEXT",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Value>,
    /// The other settings, some of which turn servers off.
    #[serde(skip)]
    whole: Value,
}

struct Entry {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, Value>,
}

/// Reads a file of servers, such as `.mcp.json`, and starts none of them. **Such a file runs programs and
/// can send your variables anywhere**, so nothing here looks for one: name only a file that the user trusts.
///
/// Each connection has its server's [name](Connection::name), which with `_` is also its tools'
/// [prefix](Connection::prefix). An entry that is wrong gives a connection that fails and says why.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join(".mcp.json");
/// std::fs::write(&path, r#"{"mcpServers": {"notes": {"command": "${NO_SUCH_VARIABLE}"}}}"#)?;
/// let (clients, failures) = handloop_mcp::connect_all(handloop_mcp::read_config(&path)?).await;
/// assert!(clients.is_empty() && failures[0].to_string().contains("NO_SUCH_VARIABLE is not set"));
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the file cannot be read, or is not JSON with an object of servers. It blocks briefly.
pub fn read_config(path: impl AsRef<Path>) -> Result<Vec<Connection>, Error> {
    let path = path.as_ref();
    let (file, folder) = read(path).map_err(|why| {
        Error::new(
            ErrorKind::Config,
            format!("no MCP servers can be read from {}: {why}", path.display()),
        )
    })?;
    let mut connections = Vec::new();
    for (name, entry) in file.servers {
        if restrictions::is_off(&name, &file.whole, &entry) {
            continue;
        }
        let mut variables = Variables { folder: &folder, used: Vec::new() };
        let restricted = connection(&entry, &mut variables).and_then(|connection| {
            Ok(connection.filtered(restrictions::tool_filter(&name, &file.whole, &entry)?))
        });
        let mut connection = restricted.unwrap_or_else(|mistake| {
            let mut broken = Connection::command("", [""; 0]);
            broken.mistake = Some(mistake);
            broken
        });
        for value in variables.used {
            connection.keep_secret(&value);
        }
        connections.push(connection.named(name));
    }
    Ok(connections)
}

/// The file and its folder.
fn read(path: &Path) -> Result<(File, PathBuf), Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    if fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64
        > MAX_FILE_BYTES
    {
        return Err(format!("it is over the limit of {MAX_FILE_BYTES} bytes").into());
    }
    let text = handloop_text::decode(&bytes);
    if let Some(line) = escapes::line_with_stray_backslash(&text) {
        return Err(
            format!("a string on line {line} has a single backslash; write each as \\\\").into()
        );
    }
    let mut folder = std::path::absolute(path)?;
    folder.pop();
    // An editor's file is in a folder of its own, and speaks of the project.
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder.pop();
    }
    Ok((File { whole: json5::from_str(&text)?, ..json5::from_str(&text)? }, folder))
}

fn connection(entry: &Value, variables: &mut Variables<'_>) -> Result<Connection, String> {
    if field::<String>(entry, "type")?.eq_ignore_ascii_case("sse") {
        return Err(
            "the old SSE transport is not supported; give its URL for streamable HTTP".into()
        );
    }
    if !entry["envFile"].is_null() {
        return Err("`envFile` is not supported; name the variables under `env`".into());
    }
    let url_field = ["httpUrl", "serverUrl"].into_iter().find(|name| entry[name].is_string());
    let entry = Entry {
        command: field(entry, "command")?,
        args: field(entry, "args")?,
        env: field(entry, "env")?,
        cwd: field(entry, "cwd")?,
        url: field(entry, url_field.unwrap_or("url"))?,
        headers: field(entry, "headers")?,
    };
    match (&entry.command, &entry.url) {
        (Some(command), None) => at_command(command, &entry, variables),
        (None, Some(url)) => at_url(url, &entry.headers, variables),
        _ => Err("it must have either a `command` or a `url`".into()),
    }
}

/// serde's own error would quote the value, which can be a secret.
fn field<T: DeserializeOwned + Default>(entry: &Value, name: &str) -> Result<T, String> {
    if entry[name].is_null() {
        return Ok(T::default());
    }
    T::deserialize(&entry[name])
        .map_err(|_| format!("its `{name}` is the wrong kind of JSON value"))
}

/// The arguments that look like secrets: a URL's password, and the value of a flag such as `--api-key`.
fn secrets_in(arguments: &[String]) -> Vec<&str> {
    let is_for_secret = |flag: &str| {
        let flag = flag.to_lowercase();
        flag.starts_with('-')
            && ["key", "token", "secret", "password"].iter().any(|word| flag.contains(word))
    };
    let mut secrets = Vec::new();
    for (at, argument) in arguments.iter().enumerate() {
        match argument.split_once('=') {
            Some((flag, value)) if is_for_secret(flag) => secrets.push(value),
            None if is_for_secret(argument) => {
                secrets.extend(arguments.get(at + 1).map(String::as_str))
            }
            _ => {}
        }
        if let Some((_, rest)) = argument.split_once("://")
            && let Some((login, _)) = rest.rsplit_once('@')
        {
            secrets.push(login);
        }
    }
    secrets
}

fn at_command(
    command: &str,
    entry: &Entry,
    variables: &mut Variables<'_>,
) -> Result<Connection, String> {
    let folder = variables.folder.join(variables.expand(entry.cwd.as_deref().unwrap_or_default())?);
    let mut program = PathBuf::from(variables.expand(command)?);
    if program.components().count() > 1 {
        program = folder.join(program);
    } else if let Some(path) = entry.env.get("PATH") {
        let path = variables.text(path)?;
        let bins = env::split_paths(&path).map(|bin| folder.join(bin));
        program = which::which_in(&program, env::join_paths(bins).ok(), &folder).unwrap_or(program);
    }
    let arguments: Result<Vec<_>, _> =
        entry.args.iter().map(|value| variables.text(value)).collect();
    let arguments = arguments?;
    let mut connection = Connection::command(program, &arguments).current_dir(folder);
    for secret in secrets_in(&arguments) {
        connection.keep_secret(secret);
    }
    for name in INHERITED {
        if let Some(value) = env::var_os(name) {
            connection = connection.env(name, value);
        }
    }
    for (name, value) in &entry.env {
        let value = variables.text(value)?;
        connection.keep_secret(&value);
        connection = connection.env(name, value);
    }
    Ok(connection)
}

#[cfg(feature = "http")]
fn at_url(
    url: &str,
    headers: &BTreeMap<String, Value>,
    variables: &mut Variables<'_>,
) -> Result<Connection, String> {
    let url = variables.expand(url)?;
    let mut connection = Connection::url(&url);
    // Some services put the key in the path.
    for part in url.split(['/', '?']).skip(3) {
        connection.keep_secret(part);
    }
    for (name, value) in headers {
        connection = connection.header(name, variables.text(value)?);
    }
    Ok(connection)
}

#[cfg(not(feature = "http"))]
fn at_url(
    _: &str,
    _: &BTreeMap<String, Value>,
    _: &mut Variables<'_>,
) -> Result<Connection, String> {
    Err("a server at a URL needs the `http` feature of handloop-mcp".into())
}

struct Variables<'a> {
    folder: &'a Path,
    /// The values that were taken from the environment.
    used: Vec<String>,
}

impl Variables<'_> {
    /// People write a port or a switch without quotes.
    fn text(&mut self, value: &Value) -> Result<String, String> {
        match value {
            Value::String(text) => self.expand(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err("an argument, a variable or a header is not text".into()),
        }
    }

    /// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`. A bare `$` stays, as in a pattern.
    fn expand(&mut self, mut rest: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            let (inside, after) = after.split_once('}').ok_or("a `${` has no `}`")?;
            expanded += before;
            expanded += &self.value(inside)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn value(&mut self, inside: &str) -> Result<String, String> {
        if inside == "workspaceFolder" {
            return Ok(self.folder.to_string_lossy().into());
        }
        if inside == "userHome"
            && let Some(home) = env::home_dir()
        {
            return Ok(home.to_string_lossy().into());
        }
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        match (env::var(name), default) {
            (Ok(value), _) if !value.is_empty() || default.is_none() => {
                if !INHERITED.contains(&name) {
                    self.used.push(value.clone());
                }
                Ok(value)
            }
            (_, Some(default)) => Ok(default.into()),
            (_, None) => Err(format!("the variable {name} is not set")),
        }
    }
}
