use std::{ffi::OsString, fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use handloop::AnyTool;
use rmcp::{
    ServiceExt,
    model::{ClientCapabilities, ClientConfig, Implementation},
};

use crate::{
    child::{Child, Launch},
    error::{Error, ErrorKind},
    listing,
    remote::{self, Session, Trust},
    unreadable,
};

/// How to reach an MCP server, and which of its tools to take.
///
/// ```
/// use handloop_mcp::{Connection, ErrorKind};
///
/// # #[tokio::main] async fn main() {
/// let connection = Connection::command("no-such-server", ["--stdio"]).env("LOG", "off").prefix("ext_");
/// assert_eq!(connection.tools().await.unwrap_err().kind(), ErrorKind::Connection);
/// # }
/// ```
#[must_use]
pub struct Connection {
    place: Place,
    only: Option<Vec<String>>,
    prefix: String,
    trust: Trust,
    timeout: Duration,
    /// `tools` alone calls this, and consumes the connection, so nobody sees it after a panic.
    on_left_out: AssertUnwindSafe<Report>,
    /// A setting that was given, and is for the other kind of place.
    misplaced: Option<&'static str>,
}

type Report = Box<dyn Fn(&Error) + Send + Sync>;

enum Place {
    Process(Launch),
    #[cfg(feature = "http")]
    Url(String, Option<String>),
}

impl Connection {
    /// A program that speaks MCP on its standard input and output. It is looked up on this
    /// process's `PATH`, starts with an **empty** environment, and ends with the last of its tools.
    pub fn command(
        program: impl Into<OsString>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self::at(Place::Process(Launch {
            program: program.into(),
            arguments,
            environment: Vec::new(),
        }))
    }

    /// A server that speaks streamable HTTP.
    #[cfg(feature = "http")]
    pub fn url(url: impl Into<String>) -> Self {
        Self::at(Place::Url(url.into(), None))
    }

    fn at(place: Place) -> Self {
        Self {
            place,
            only: None,
            prefix: String::new(),
            trust: Trust::Doubted,
            timeout: Duration::from_secs(60),
            on_left_out: AssertUnwindSafe(Box::new(|error| tracing::warn!("{error}"))),
            misplaced: None,
        }
    }

    /// Gives a [command](Self::command) a variable. Most need `PATH`.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        match &mut self.place {
            Place::Process(launch) => launch.environment.push((name.into(), value.into())),
            #[cfg(feature = "http")]
            Place::Url(..) => self.misplaced = Some("`env` is for a command, not a URL"),
        }
        self
    }

    /// Sends a bearer token to a [URL](Self::url).
    #[cfg(feature = "http")]
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        match &mut self.place {
            Place::Url(_, kept) => *kept = Some(token.into()),
            Place::Process(_) => {
                self.misplaced = Some("`bearer_token` is for a URL, not a command")
            }
        }
        self
    }

    /// Takes only these tools, by the server's own names.
    pub fn only(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Puts this before each tool's name, to tell it from other servers' tools.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Believes the server when it says that a tool is read-only or idempotent. Reads then run
    /// together, without approval, and again after a crash.
    pub fn trusted(mut self) -> Self {
        self.trust = Trust::Believed;
        self
    }

    /// Sets how long the server has to start and list its tools. The default is 60 s. Calls have
    /// the loop's tool timeout.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Is told of each tool that is left out, since its schema has no plain meaning. By default that
    /// is a warning through `tracing`.
    pub fn on_left_out(mut self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_left_out = AssertUnwindSafe(Box::new(report));
        self
    }

    /// Connects, and gives the server's tools. The connection lasts as long as any of them does.
    /// Characters that providers refuse in a name become `_`, and a name that is then taken gets a
    /// number.
    ///
    /// # Errors
    /// If the server cannot be started or reached, fails, is too slow, or lacks a usable tool that
    /// [`only`](Self::only) names.
    pub async fn tools(self) -> Result<Vec<AnyTool>, Error> {
        let failed = |kind, why: &str| {
            let why = remote::without_token(&without_queries(why), self.place.token());
            Error::new(kind, format!("the MCP server {}: {why}", self.place))
        };
        if let Some(mistake) = self.misplaced {
            return Err(failed(ErrorKind::Config, mistake));
        }
        let Ok(opened) = tokio::time::timeout(self.timeout, self.open()).await else {
            let why = format!("it had not listed its tools after {:?}", self.timeout);
            return Err(failed(ErrorKind::Connection, &why));
        };
        let (session, mut listed) = opened.map_err(|why| failed(ErrorKind::Connection, &why))?;
        if let Some(only) = &self.only {
            if let Some(missing) =
                only.iter().find(|name| !listed.iter().any(|tool| tool.name == **name))
            {
                let names: Vec<_> = listed.iter().map(|tool| &*tool.name).collect();
                return Err(failed(
                    ErrorKind::Config,
                    &format!("it has no tool `{missing}`, only {names:?}"),
                ));
            }
            listed.retain(|tool| only.contains(&tool.name));
        }
        let session = Arc::new(session);
        let wanted: Vec<_> =
            listed.iter().map(|tool| format!("{}{}", self.prefix, tool.name)).collect();
        let mut tools = Vec::new();
        for (entry, name) in listed.into_iter().zip(listing::distinct_names(&wanted)) {
            let tool = entry.tool.map(|tool| remote::tool(&session, &tool, &name, self.trust));
            let why = match tool.and_then(listing::usable) {
                Ok(tool) => {
                    tools.push(tool);
                    continue;
                }
                Err(why) => why,
            };
            let error = failed(ErrorKind::Config, &format!("`{}` is left out: {why}", entry.name));
            if self.only.is_some() {
                return Err(error);
            }
            (self.on_left_out.0)(&error);
        }
        Ok(tools)
    }

    async fn open(&self) -> Result<(Session, Vec<listing::Entry>), String> {
        let us = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("handloop", env!("CARGO_PKG_VERSION")),
        );
        let (service, child) = match &self.place {
            Place::Process(launch) => {
                let (child, (output, input)) = Child::start(launch)
                    .await
                    .map_err(|why| format!("it cannot be started: {why}"))?;
                (us.serve((unreadable::screened(output), input)).await, Some(child))
            }
            #[cfg(feature = "http")]
            Place::Url(url, token) => {
                (us.serve(crate::http::transport(url, token.as_ref())?).await, None)
            }
        };
        let listed = async {
            let service = service.map_err(|why| why.to_string())?;
            Ok::<_, String>((listing::entries(&service).await?, service))
        };
        match (listed.await, child) {
            (Ok((tools, service)), child) => {
                Ok((Session { service, child, token: self.place.token().cloned() }, tools))
            }
            (Err(why), Some(child)) => Err(why + &child.last_words().await),
            (Err(why), None) => Err(why),
        }
    }
}

/// The SDK's errors quote the URL, whose query can be a secret.
fn without_queries(message: &str) -> String {
    let words = message.split(' ').map(|word| match word.split_once('?') {
        Some((url, _)) if url.contains("://") => url,
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

impl Place {
    fn token(&self) -> Option<&String> {
        match self {
            Self::Process(_) => None,
            #[cfg(feature = "http")]
            Self::Url(_, token) => token.as_ref(),
        }
    }
}

/// Without arguments or a query, where secrets can be.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process(launch) => write!(f, "`{}`", launch.program.display()),
            #[cfg(feature = "http")]
            Self::Url(url, _) => f.write_str(
                url.split('?').next().and_then(|bare| bare.rsplit('@').next()).unwrap_or_default(),
            ),
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection({})", self.place)
    }
}
