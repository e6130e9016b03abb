use std::{any::Any, sync::Arc};

/// The host's values, one of each type.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(Arc<[Arc<dyn Any + Send + Sync>]>);

impl Values {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        let others = self.0.iter().filter(|old| !old.is::<T>()).cloned();
        self.0 = others.chain([Arc::new(value) as _]).collect();
    }

    pub(crate) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }
}
