//! A server's question for the user, as a form, and the answers as its reply.

use handloop::{Form, Value, json};

/// Takes the parameters of an `elicitation/create` request.
pub(crate) fn form(asked: &Value) -> Form {
    let message = asked["message"].as_str().unwrap_or_default();
    match asked["url"].as_str() {
        Some(url) => {
            Form::new(format!("{message}\n{url}"), json!({"type": "object", "maxProperties": 0}))
        }
        None => Form::new(message, asked["requestedSchema"].clone()),
    }
}

pub(crate) fn reply(form: &Form, answers: &Value) -> Value {
    if answers.is_null() {
        return json!({"action": "decline"});
    }
    // The user has only agreed to open an address.
    if form.schema()["maxProperties"] == 0 {
        return json!({"action": "accept"});
    }
    json!({"action": "accept", "content": answers})
}
