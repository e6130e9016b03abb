use std::{
    any::Any,
    sync::{Arc, Mutex},
};

use crate::sync::lock;

/// Space in which a model keeps work from one request to the next, one value for each type.
///
/// Each run has its own. Make one yourself only to call a [`Model`](crate::Model) without a loop.
#[derive(Debug, Default)]
pub struct Scratch {
    values: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Scratch {
    pub(super) fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut values = lock(&self.values);
        let found = values.iter().find_map(|value| value.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let value = Arc::new(T::default());
            values.push(value.clone());
            value
        })
    }
}
