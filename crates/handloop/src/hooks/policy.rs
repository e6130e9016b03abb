use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Hooks,
    calls::{AfterTool, BeforeTool},
};
use crate::machine::Permission;

/// One agent's say in which calls of another may run, and what they may return. Its `prepare_step`
/// stays its own.
pub(crate) struct Policy(pub(crate) Arc<dyn Hooks>);

#[async_trait]
impl Hooks for Policy {
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
        self.0.before_tool(call).await
    }

    async fn after_tool(&self, call: &mut AfterTool<'_>) {
        self.0.after_tool(call).await;
    }
}
