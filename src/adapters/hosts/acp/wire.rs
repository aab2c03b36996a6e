//! The protocol's lines, which are JSON-RPC messages.

use agent_client_protocol_schema::v1::{
    Error, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::adapters::hosts::driver::Link;

/// One line from the agent.
#[derive(Deserialize)]
pub struct Incoming {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Error>,
}

/// Answers a request for permission. The options' ids and order vary, so they go by their kind.
pub fn choose(
    id: Value,
    options: &[PermissionOption],
    kind: PermissionOptionKind,
    link: &mut Link,
) {
    let outcome = match options.iter().find(|option| option.kind == kind) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    };
    send(link, json!({"id": id, "result": RequestPermissionResponse::new(outcome)}));
}

pub fn send(link: &mut Link, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    link.outgoing.push(message.to_string());
}

pub fn parsed<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}
