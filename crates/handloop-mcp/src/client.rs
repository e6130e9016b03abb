//! A server that has been reached.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use handloop::{AnyTool, Effect, Message, Value};
use rmcp::{ServiceError, model::GetPromptRequestParams};

use crate::{
    error::{Error, ErrorKind},
    link::Link,
    listing::{self, Entry},
    prompts::{self, PromptTemplate},
    remote, resources,
    restrictions::ToolFilter,
    session::Session,
};

/// A server's tools, instructions and prompts. It comes from [`Connection::connect`](crate::Connection::connect),
/// and a clone is the same client.
///
/// A server that has died is started again for the next call. It is stopped by [`close`](Self::close), or
/// when the client and all its tools are dropped.
///
/// ```no_run
/// # async fn example(builder: handloop::LoopBuilder) -> Result<(), Box<dyn std::error::Error>> {
/// let client = handloop_mcp::Connection::command("mcp-server-git", ["--repository", "."]).connect().await?;
/// let source = client.clone();
/// let agent = builder.instructions(client.instructions()).tool_source(move || source.tools()).build()?;
/// agent.prompt("What changed last?").await?;
/// client.close().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    session: Arc<Session>,
    choice: Choice,
    instructions: String,
    /// The tools for resources, if the server has any.
    extras: Vec<AnyTool>,
    /// The list that our tools were last made from, and those tools.
    made: Mutex<(Arc<[Entry]>, Vec<AnyTool>)>,
}

/// Which of a server's tools the host wants, and how.
pub(crate) struct Choice {
    pub(crate) only: Option<Vec<String>>,
    pub(crate) filter: ToolFilter,
    pub(crate) prefix: String,
    pub(crate) is_trusted: bool,
    pub(crate) on_left_out: Box<dyn Fn(&Error) + Send + Sync>,
}

impl Client {
    pub(crate) fn new(session: Session, link: &Link, choice: Choice) -> Result<Self, Error> {
        let (entries, session) = (session.tools.entries(), Arc::new(session));
        let mut extras = Vec::new();
        if link.capabilities.resources.is_some() {
            extras.extend(resources::tools(&session));
        }
        let instructions = link.instructions.clone();
        let mut shared = Shared { session, choice, instructions, extras, made: Mutex::default() };

        let names: Vec<_> = shared.names(&entries).collect();
        if let Some(missing) =
            shared.choice.only.iter().flatten().find(|name| !names.contains(&name.as_str()))
        {
            let why = format!("it has no tool `{missing}`, only {names:?}");
            return Err(shared.session.settings.error(ErrorKind::Config, &why));
        }
        let (tools, left_out) = shared.make_tools(&entries);
        for error in left_out {
            if shared.choice.only.is_some() {
                return Err(error);
            }
            (shared.choice.on_left_out)(&error);
        }
        shared.made = Mutex::new((entries, tools));
        Ok(Self(Arc::new(shared)))
    }

    /// Its name in the [file](crate::read_config) that it came from.
    pub fn name(&self) -> Option<&str> {
        self.0.session.settings.name.as_deref()
    }

    /// What the server wants a model to know about using it, or nothing. These are the server's words.
    pub fn instructions(&self) -> &str {
        &self.0.instructions
    }

    /// Its tools as they are now. Give this to a loop as a [source](handloop::LoopBuilder::tool_source),
    /// and it follows the server's changes. A server with resources also gets `list_resources` and
    /// `read_resource`.
    ///
    /// Characters that providers refuse in a name become `_`, and a name that is then taken gets a number.
    pub fn tools(&self) -> Vec<AnyTool> {
        let mut made = self.0.made.lock().unwrap_or_else(PoisonError::into_inner);
        let entries = self.0.session.tools.entries();
        if !Arc::ptr_eq(&made.0, &entries) && made.0 != entries {
            let (tools, left_out) = self.0.make_tools(&entries);
            left_out.iter().for_each(&self.0.choice.on_left_out);
            made.1 = tools;
        }
        made.0 = entries;
        made.1.clone()
    }

    /// The prompts that it offers.
    ///
    /// # Errors
    /// If it cannot be reached, refuses, or takes longer than it may take to start.
    pub async fn prompts(&self) -> Result<Vec<PromptTemplate>, Error> {
        let link = self.0.session.link().await?;
        if link.capabilities.prompts.is_none() {
            return Ok(Vec::new());
        }
        let listed = self.in_time(link.service.list_all_prompts()).await?;
        Ok(listed.into_iter().map(prompts::prompt).collect())
    }

    /// Has it write one of its [prompts](Self::prompts). Most are one message, for
    /// [`Run::push`](handloop::Run::push).
    ///
    /// # Errors
    /// As for [`prompts`](Self::prompts).
    pub async fn prompt(
        &self,
        name: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Vec<Message>, Error> {
        let arguments = arguments.iter().map(|(name, text)| (name.to_string(), Value::from(*text)));
        let request = GetPromptRequestParams::new(name).with_arguments(arguments.collect());
        let link = self.0.session.link().await?;
        Ok(prompts::messages(&self.in_time(link.service.get_prompt(request)).await?.messages))
    }

    /// Closes the server's input, and waits for it to leave. It gets `SIGTERM` after two seconds, and
    /// `SIGKILL` after two more. Its tools then fail. Call this before your program ends, which kills a
    /// server at once.
    pub async fn close(&self) {
        self.0.session.close().await;
    }

    async fn in_time<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Error> {
        let settings = &self.0.session.settings;
        let why = match tokio::time::timeout(settings.start_timeout, request).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(why)) => why.to_string(),
            Err(_) => format!("it had not replied after {:?}", settings.start_timeout),
        };
        Err(settings.error(ErrorKind::Connection, &why))
    }
}

impl Shared {
    /// The server's own names for its tools, and then those of the extras.
    fn names<'a>(&'a self, entries: &'a [Entry]) -> impl Iterator<Item = &'a str> {
        entries.iter().map(|entry| entry.name.as_str()).chain(self.extras.iter().map(AnyTool::name))
    }

    /// The tools that are wanted, and why each that is left out is.
    fn make_tools(&self, entries: &[Entry]) -> (Vec<AnyTool>, Vec<Error>) {
        let Choice { only, filter, prefix, is_trusted, .. } = &self.choice;
        let is_wanted = |name: &str| {
            filter.allows(name)
                && only.as_ref().is_none_or(|only| only.iter().any(|one| one == name))
        };
        let wanted = self.names(entries).filter(|name| is_wanted(name));
        let wanted: Vec<_> = wanted.map(|name| format!("{prefix}{name}")).collect();
        let mut our_names = listing::distinct_names(&wanted).into_iter();

        let (mut tools, mut left_out) = (Vec::new(), Vec::new());
        for (entry, name) in
            entries.iter().filter(|entry| is_wanted(&entry.name)).zip(&mut our_names)
        {
            let tool = entry.tool.clone().map(|tool| remote::tool(&self.session, &tool, &name));
            match tool.and_then(listing::usable) {
                Ok(tool) => tools.push(tool),
                Err(why) => {
                    let why = format!("`{}` is left out: {why}", entry.name);
                    left_out.push(self.session.settings.error(ErrorKind::Config, &why));
                }
            }
        }
        for (extra, name) in
            self.extras.iter().filter(|extra| is_wanted(extra.name())).zip(our_names)
        {
            tools.push(extra.clone().with_name(name));
        }
        if !is_trusted {
            tools = tools.into_iter().map(|tool| tool.with_effect(Effect::Write)).collect();
        }
        (tools, left_out)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.0.session.settings)
    }
}
