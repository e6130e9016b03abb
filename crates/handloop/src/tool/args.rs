use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{context::CallContext, schema};

/// A type that can be a tool's [`Args`](crate::Tool::Args): anything that derives `Deserialize`
/// and `JsonSchema`, alone or in a [`WithContext`]. You do not implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's arguments",
    note = "add `#[derive(serde::Deserialize, JsonSchema)]` to it, with `use handloop::prelude::*`"
)]
pub trait ToolArgs: Sized + Send + 'static {
    #[doc(hidden)]
    fn schema(_: Seal) -> Value;

    #[doc(hidden)]
    fn extract(arguments: Value, context: CallContext, _: Seal) -> serde_json::Result<Self>;
}

/// Cannot be named outside this crate, which keeps the methods that take it ours to change.
#[derive(Debug)]
pub struct Seal;

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> ToolArgs for T {
    fn schema(_: Seal) -> Value {
        schema::for_arguments::<T>()
    }

    fn extract(arguments: Value, _: CallContext, _: Seal) -> serde_json::Result<Self> {
        let is_empty = arguments.as_object().is_some_and(|object| object.is_empty());
        match serde_json::from_value(arguments) {
            // To serde, `()` and unit structs are null.
            Err(error) if is_empty => serde_json::from_value(Value::Null).map_err(|_| error),
            result => result,
        }
    }
}

/// A tool's arguments together with the call's [`CallContext`].
///
/// ```
/// use handloop::{CallContext, ToolOutput, WithContext, tool_fn};
///
/// struct UserId(u32);
///
/// let whoami = tool_fn("whoami", "Returns the user's id.", |WithContext((), context)| async move {
///     ToolOutput::json(context.value::<UserId>().map(|user| user.0))
/// });
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let context = CallContext::new().with_value(UserId(7));
/// let output = whoami.call_with(serde_json::json!({}), context).await.unwrap();
/// assert_eq!(output.as_text(), "7");
/// # });
/// ```
#[derive(Debug)]
pub struct WithContext<A>(pub A, pub CallContext);

impl<A: ToolArgs> ToolArgs for WithContext<A> {
    fn schema(_: Seal) -> Value {
        A::schema(Seal)
    }

    fn extract(arguments: Value, context: CallContext, _: Seal) -> serde_json::Result<Self> {
        Ok(Self(A::extract(arguments, context.clone(), Seal)?, context))
    }
}
