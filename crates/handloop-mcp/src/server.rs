use std::sync::{Arc, OnceLock};

use handloop::{AnyTool, Effect, Event, Events, Loop, Media, Run, Status};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ResourceContents,
        ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::{NotificationContext, RequestContext},
};
use tokio::sync::RwLock;

use crate::{
    error::{Error, ErrorKind},
    no_model::NoModel,
};

/// Serves handloop tools over MCP.
///
/// Calls are validated, timed and cut to the default budget as in a loop, a panic is a failed
/// result, and any call that is not a read runs alone. An output's `data` stays here. It speaks
/// 2026-07-28 and the revisions before, on [standard input and output](Self::serve_stdio) or, with the
/// `serve-http` feature, over HTTP. It is also an rmcp `ServerHandler`, for the SDK's other transports.
///
/// ```
/// use handloop::tool_fn;
/// use handloop_mcp::{Server, rmcp::ServiceExt};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let ping = tool_fn("ping", "Returns pong.", async |()| Ok("pong".into()));
/// let server = Server::new("pinger", [ping])?;
///
/// let (ours, theirs) = tokio::io::duplex(4096);
/// let (_server, client) = tokio::join!(server.serve(ours), ().serve(theirs));
/// assert_eq!(client?.list_all_tools().await?[0].name, "ping");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Server {
    name: String,
    instructions: Option<String>,
    tools: Vec<AnyTool>,
    /// It takes no steps, and only runs the tools.
    runner: Loop,
    turns: Arc<RwLock<()>>,
    /// Tools tell their callers apart by the run, so each session has one. It holds nothing but its id.
    session: Arc<OnceLock<Run>>,
    sessionless: Arc<Run>,
}

impl Server {
    /// A server with this name and these tools.
    ///
    /// # Errors
    /// If a tool's name is illegal or taken, or its schema is unusable.
    pub fn new(
        name: impl Into<String>,
        tools: impl IntoIterator<Item = impl Into<AnyTool>>,
    ) -> Result<Self, Error> {
        let tools: Vec<AnyTool> = tools.into_iter().map(Into::into).collect();
        let runner = Loop::builder(NoModel).tools(tools.clone()).build();
        Ok(Self {
            name: name.into(),
            instructions: None,
            tools,
            runner: runner.map_err(|why| Error::new(ErrorKind::Config, why))?,
            turns: Arc::default(),
            session: Arc::default(),
            sessionless: Arc::default(),
        })
    }

    /// Tells clients how a model should use the tools together.
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Serves one client on standard input and output, until it leaves. Print nothing else there.
    ///
    /// # Errors
    /// If the client does not speak MCP.
    pub async fn serve_stdio(self) -> Result<(), Error> {
        let service = self
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|why| Error::new(ErrorKind::Connection, format!("no MCP client: {why}")))?;
        service.waiting().await.map(drop).map_err(|why| Error::new(ErrorKind::Connection, why))
    }

    /// The same server, for another client.
    #[cfg(feature = "serve-http")]
    pub(crate) fn for_new_session(&self) -> Self {
        Self { session: Arc::default(), ..self.clone() }
    }

    async fn call(&self, run: &Run, tool: &AnyTool, arguments: handloop::Value) -> CallToolResult {
        let _turn = match tool.options().effect() {
            Effect::Read => (Some(self.turns.read().await), None),
            _ => (None, Some(self.turns.write().await)),
        };
        // A fatal error's cause is for this host alone.
        let Ok(observation) = self.runner.call_tool(run, tool.name(), arguments).await else {
            return CallToolResult::error(vec![ContentBlock::text(
                "The tool failed, and cannot be used now.",
            )]);
        };
        let result = observation.result();
        let mut content = vec![ContentBlock::text(result.text())];
        content.extend(result.media().iter().map(block));
        if result.status() == Status::Ok {
            CallToolResult::success(content)
        } else {
            CallToolResult::error(content)
        }
    }
}

/// Passes on a tool's progress, to a client that has asked for it.
async fn report_progress(mut events: Events, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let mut count = 0.0;
    while let Some(event) = events.next().await {
        if let Event::Progress { text, .. } = event {
            count += 1.0;
            let note = ProgressNotificationParam::new(token.clone(), count).with_message(&*text);
            let _ = context.peer.notify_progress(note).await;
        }
    }
}

fn block(media: &Media) -> ContentBlock {
    match media.media_type() {
        kind if let Some(url) = media.url() => ContentBlock::text(format!("{kind}: {url}")),
        kind if kind.starts_with("image/") => ContentBlock::image(media.base64(), kind),
        kind => ContentBlock::resource(
            ResourceContents::blob(media.base64(), "attachment:file").with_mime_type(kind),
        ),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let us = Implementation::new(&self.name, env!("CARGO_PKG_VERSION"));
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.instructions.clone_from(&self.instructions);
        info.with_server_info(us)
    }

    async fn on_initialized(&self, _: NotificationContext<RoleServer>) {
        self.session.get_or_init(Run::default);
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self.tools.iter().map(|tool| {
            let (definition, effect) = (tool.definition(), tool.options().effect());
            let schema = definition.schema().as_object().cloned().unwrap_or_default();
            // MCP carries no idempotency key, so a repeated call would be a new one.
            let claims = ToolAnnotations::new().read_only(effect == Effect::Read);
            Tool::new(tool.name().to_owned(), definition.description().to_owned(), schema)
                .with_annotations(claims)
        });
        Ok(ListToolsResult::with_all_items(listed.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let tool =
            self.tools.iter().find(|tool| tool.name() == request.name).ok_or_else(unknown)?;
        // Each call has a copy, so that it has events of its own.
        let caller = self.session.get().unwrap_or(&self.sessionless);
        let run = Run::from_records(caller.records().to_vec()).unwrap_or_default();
        let progress = report_progress(run.events(), &context);
        let call = self.call(&run, tool, request.arguments.unwrap_or_default().into());
        let call = async { tokio::join!(call, progress).0 };
        let cancelled = || ErrorData::internal_error("the call was cancelled", None);
        Ok(context.ct.run_until_cancelled(call).await.ok_or_else(cancelled)?.into())
    }
}
