use crate::{
    machine::{Changes, Halt, Question},
    message::Message,
    model::{AnyModel, Model, Settings, ToolChoice},
    run::Run,
    tool::Toolbox,
};

/// The request that is about to be made.
/// See [`Hooks::prepare_step`](super::Hooks::prepare_step).
///
/// ```
/// use handloop::{Loop, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let model = ScriptedModel::new().text("Hello.");
/// let agent = Loop::builder(model.clone())
///     .prepare_step(|step| step.set_instructions(format!("This is step {}.", step.number())));
/// agent.build()?.prompt("Hi.").await?;
/// assert_eq!(model.requests()[0].instructions, "This is step 1.");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Step<'a> {
    run: &'a Run,
    question: Question,
    usual_instructions: &'a str,
    usual_settings: &'a Settings,
    usual_tools: &'a Toolbox,
    changes: Changes,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        run: &'a Run,
        question: Question,
        usual_instructions: &'a str,
        usual_settings: &'a Settings,
        usual_tools: &'a Toolbox,
    ) -> Self {
        Self {
            run,
            question,
            usual_instructions,
            usual_settings,
            usual_tools,
            changes: Changes::default(),
        }
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.changes.halt.is_some()
    }

    pub(crate) fn into_changes(self) -> Changes {
        self.changes
    }
}

impl Step<'_> {
    /// The step's number in this user turn, from 1.
    pub fn number(&self) -> u32 {
        self.question.number
    }

    /// Whether a limit makes this the turn's last step. No hook can allow calls in it.
    pub fn is_last(&self) -> bool {
        self.question.is_last
    }

    /// The run so far.
    pub fn run(&self) -> &Run {
        self.run
    }

    /// The value of this type that the host gave to [`Run::set_value`].
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.run.values.get()
    }

    /// The messages that will be sent.
    pub fn messages(&self) -> &[Message] {
        self.changes.messages.as_deref().unwrap_or(self.run.messages())
    }

    /// Sends these messages instead; the run's history does not change. If they separate a call
    /// from its result, the step fails before anything is sent.
    pub fn set_messages(&mut self, messages: impl IntoIterator<Item = Message>) {
        self.changes.messages = Some(messages.into_iter().collect());
    }

    /// The instructions that will be sent.
    pub fn instructions(&self) -> &str {
        self.changes.instructions.as_deref().unwrap_or(self.usual_instructions)
    }

    /// Sends these instructions instead.
    pub fn set_instructions(&mut self, instructions: impl Into<String>) {
        self.changes.instructions = Some(instructions.into());
    }

    /// Asks this model instead.
    pub fn set_model(&mut self, model: impl Model) {
        self.changes.model = Some(AnyModel::new(model));
    }

    /// The step's settings, to change.
    pub fn settings_mut(&mut self) -> &mut Settings {
        self.changes.settings.get_or_insert_with(|| self.usual_settings.clone())
    }

    /// The names of the tools that will be offered, to change. [Hidden](crate::LoopBuilder::hidden_tools)
    /// tools can be added.
    pub fn tools_mut(&mut self) -> &mut Vec<String> {
        self.changes
            .tools
            .get_or_insert_with(|| self.usual_tools.names().map(String::from).collect())
    }

    /// Offers only these tools. The model does not see the others, and a call to one does not run.
    pub fn set_tools(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.changes.tools = Some(names.into_iter().map(Into::into).collect());
    }

    /// Says whether the model may, must or must not call a tool.
    pub fn set_tool_choice(&mut self, choice: ToolChoice) {
        self.changes.tool_choice = choice;
    }

    /// Forbids calls. The definitions are still sent, so that prompt caches hold.
    pub fn disable_tools(&mut self) {
        self.set_tool_choice(ToolChoice::None);
    }

    /// Sends nothing, and keeps the turn from going on. Later hooks are not asked.
    pub fn halt(&mut self, halt: Halt) {
        self.changes.halt = Some(halt);
    }
}
