use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, schema};

/// A type that can be a tool's [`Args`](crate::Tool::Args): anything that derives `Deserialize`
/// and `JsonSchema`, alone or in a [`WithContext`]. You do not implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's arguments",
    note = "add `#[derive(serde::Deserialize, handloop::JsonSchema)]` to it"
)]
pub trait ToolArgs: Sized + Send + 'static {
    #[doc(hidden)]
    fn schema() -> Value;

    #[doc(hidden)]
    fn extract(arguments: Value, context: Context) -> serde_json::Result<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> ToolArgs for T {
    fn schema() -> Value {
        schema::for_arguments::<T>()
    }

    fn extract(arguments: Value, _: Context) -> serde_json::Result<Self> {
        let empty = arguments.as_object().is_some_and(|object| object.is_empty());
        // To serde, `()` and unit structs are null.
        serde_json::from_value(arguments).or_else(|error| match empty {
            true => serde_json::from_value(Value::Null).map_err(|_| error),
            false => Err(error),
        })
    }
}

/// A tool's arguments together with the call's [`Context`].
///
/// ```
/// use handloop::{Context, ToolOutput, WithContext, tool_fn};
///
/// struct UserId(u32);
///
/// let whoami = tool_fn("whoami", "Returns the user's id.", |WithContext((), context)| async move {
///     ToolOutput::json(context.get::<UserId>().map(|user| user.0))
/// });
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let context = Context::new().with_value(UserId(7));
/// let output = whoami.call_with(serde_json::json!({}), context).await.unwrap();
/// assert_eq!(output.as_text(), "7");
/// # });
/// ```
#[derive(Debug)]
pub struct WithContext<A>(pub A, pub Context);

impl<A: ToolArgs> ToolArgs for WithContext<A> {
    fn schema() -> Value {
        A::schema()
    }

    fn extract(arguments: Value, context: Context) -> serde_json::Result<Self> {
        Ok(Self(A::extract(arguments, context.clone())?, context))
    }
}
