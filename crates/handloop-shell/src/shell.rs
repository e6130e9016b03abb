use std::{
    collections::BTreeMap,
    ffi::OsString,
    fmt, io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use handloop::{
    AnyTool, CallContext, JsonSchema, ToolError, ToolOptions, ToolOutput, WithContext, schemars,
    tool_fn,
};
use serde::Deserialize;

use crate::{
    capture::Capture,
    confinement::Confinement,
    environment,
    process::{Ending, Process, signal_name},
    sandbox::Sandbox,
};

const DESCRIPTION: &str = "Runs a shell command in the project's folder, and returns its output and \
    exit code. Use it to build, test or run things. It cannot take input, keep a directory or \
    variables between calls, or leave anything running.";

/// The tool `run_command(command, timeout_seconds?)`. Give it to a loop as any tool, or make it an
/// [`AnyTool`] with `into()`.
///
/// ```
/// use handloop::{AnyTool, json};
/// use handloop_shell::Shell;
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::ToolError> {
/// let shell = AnyTool::from(Shell::unconfined(".")?.with_env("NAME", "world"));
/// let output = shell.call(json!({"command": "echo hello $NAME"})).await?;
/// assert_eq!(output.as_text(), "hello world\n[Exit code 0.]");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Shell {
    root: PathBuf,
    confinement: Option<Arc<Confinement>>,
    environment: BTreeMap<OsString, OsString>,
    default_seconds: u64,
    most_seconds: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The command line.
    #[schemars(length(min = 1))]
    command: String,
    /// Optional: stop the command after this long.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u64>,
}

impl Shell {
    /// Commands run in `root`, held by the kernel to what `sandbox` allows.
    ///
    /// # Errors
    /// If `root` or a path that the sandbox names is missing, or the kernel cannot enforce it.
    pub fn sandboxed(root: impl AsRef<Path>, sandbox: Sandbox) -> io::Result<Self> {
        let mut shell = Self::unconfined(root)?;
        let confinement = Confinement::new(&shell.root, sandbox)?;
        shell.environment.extend(environment::with_private_home(confinement.temporary()));
        Ok(Self { confinement: Some(Arc::new(confinement)), ..shell })
    }

    /// Commands run in `root`, and can do **all that this process can**.
    ///
    /// # Errors
    /// If `root` is not a folder.
    pub fn unconfined(root: impl AsRef<Path>) -> io::Result<Self> {
        let root = root.as_ref();
        let failed = |why: io::Error| {
            io::Error::new(why.kind(), format!("cannot open the folder {}: {why}", root.display()))
        };
        let root =
            root.canonicalize().and_then(|real| real.read_dir().map(|_| real)).map_err(failed)?;
        Ok(Self {
            root,
            confinement: None,
            environment: environment::clean(),
            default_seconds: 120,
            most_seconds: 600,
        })
    }

    /// Sets a variable for commands. They inherit only a short list, such as `PATH` and `LANG`.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    /// Sets the timeout of a call that names none, and the longest that one can name, in whole
    /// seconds. The defaults are 120 s and 600 s.
    #[must_use]
    pub fn with_timeouts(mut self, default: Duration, most: Duration) -> Self {
        self.most_seconds = most.as_secs().max(1);
        self.default_seconds = default.as_secs().clamp(1, self.most_seconds);
        self
    }

    async fn run(&self, args: Args, context: CallContext) -> Result<ToolOutput, ToolError> {
        let seconds = args.timeout_seconds.unwrap_or(self.default_seconds);
        let started = Process::start(
            &args.command,
            &self.root,
            &self.environment,
            self.confinement.as_deref(),
        );
        let process = started.map_err(|why| match why.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                ToolError::new("The command is too long. Put it in a file and run that.")
            }
            _ => ToolError::new(format!("The command could not be started: {why}.")),
        })?;
        let mut capture = Capture::new(&context);
        let Ending { status, timed_out, left_running } =
            process.watch(Duration::from_secs(seconds), &mut capture).await?;

        let mut verdict = match (status.code(), status.signal()) {
            _ if timed_out => format!(
                "Timed out after {seconds} s and was killed. `timeout_seconds` can be up to {}.",
                self.most_seconds
            ),
            (Some(code), _) => format!("Exit code {code}."),
            (_, signal) => format!("Killed by {}.", signal_name(signal.unwrap_or_default())),
        };
        if left_running && !timed_out {
            verdict += " What it left in the background was killed.";
        }
        let (output, was_denied) = capture.finish();
        if was_denied && let Some(confinement) = &self.confinement {
            verdict += &format!(
                " The sandbox probably denied an operation. {} Work within that, or tell the user.",
                confinement.rules()
            );
        }
        let text = format!("{output}[{verdict}]");
        if status.success() && !timed_out { Ok(text.into()) } else { Err(ToolError::new(text)) }
    }
}

impl From<Shell> for AnyTool {
    fn from(shell: Shell) -> Self {
        let description = match &shell.confinement {
            Some(confinement) => format!("{DESCRIPTION} {}", confinement.rules()),
            None => DESCRIPTION.into(),
        };
        let (most, shell) = (shell.most_seconds, Arc::new(shell));
        let run = async move |WithContext(args, context)| shell.run(args, context).await;
        let tool = tool_fn("run_command", description, run);
        let mut schema = tool.definition().schema().clone();
        schema["properties"]["timeout_seconds"]["maximum"] = most.into();
        // It keeps its own time, so that it can still report the output.
        tool.with_schema(schema).with_options(ToolOptions::default().with_timeout(None))
    }
}

/// Leaves out the environment, which the host may have put a secret in.
impl fmt::Debug for Shell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Shell");
        fields
            .field("root", &self.root)
            .field("sandboxed", &self.confinement.is_some())
            .finish_non_exhaustive()
    }
}
