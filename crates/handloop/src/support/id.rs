/// A random id that no other process will pick, as 32 hex digits.
pub(crate) fn unique() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
