//! A scripted model that speaks to both hosts.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::{Reply, Server};

/// One answer of the model.
#[derive(Debug, Clone)]
pub enum Step {
    Run(String),
    /// An HTTP error.
    Fail(u16),
    /// No answer for a long time.
    Hang,
}

/// The last thing that hiveform asked of an agent, and the first.
pub struct Ask {
    pub first: String,
    pub last: String,
}

/// What hiveform's prompts hold, and its hooks' reminders do not.
const ASKS: [&str; 5] = [
    "hiveform runs you",
    "hiveform: You ",
    "hiveform: Your work",
    "unread message. Run",
    "Wait for mail",
];

pub struct Model {
    server: Server,
    /// The newest text of each request, tools' results included.
    heard: Arc<Mutex<Vec<String>>>,
}

impl Model {
    /// `script` gives the steps that answer an ask. After them, the model ends its turn.
    pub fn start(script: impl Fn(&Ask) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let heard = Arc::<Mutex<Vec<_>>>::default();
        let notes = heard.clone();
        let server = Server::start(move |url, request| {
            let is_claude = url.starts_with("/v1/messages");
            if !url.starts_with("/v1/responses") && !is_claude || url.contains("count_tokens") {
                return Reply { status: 404, ..json!({}).into() };
            }
            let turns = turns(&request[if is_claude { "messages" } else { "input" }]);
            let asks = || {
                turns.iter().enumerate().filter(|(_, it)| {
                    it.0 == Who::User && ASKS.iter().any(|ask| it.1.contains(ask))
                })
            };
            // A request with no tools is a side job, such as finding a title.
            let is_main = request.to_string().contains(if is_claude {
                r#""name":"Bash""#
            } else {
                "exec_command"
            });
            let step = asks().next().zip(asks().next_back()).filter(|_| is_main).and_then(
                |((_, first), (at, last))| {
                    let news = turns.iter().rev().take_while(|it| it.0 != Who::Model);
                    notes.lock().unwrap().extend(news.map(|it| it.1.clone()));
                    let taken = turns[at..].iter().filter(|it| it.0 == Who::Model).count();
                    script(&Ask { first: first.1.clone(), last: last.1.clone() })
                        .into_iter()
                        .nth(taken)
                },
            );
            answer(step, is_claude)
        });
        Self { server, heard }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.heard.lock().unwrap().iter().any(|it| it.contains(text))
    }
}

#[derive(PartialEq)]
enum Who {
    User,
    Model,
    Tool,
}

fn turns(conversation: &Value) -> Vec<(Who, String)> {
    let mut turns = Vec::new();
    for item in conversation.as_array().into_iter().flatten() {
        let parts =
            item["content"].as_array().cloned().unwrap_or_else(|| vec![item["content"].clone()]);
        match (item["role"].as_str(), item["type"].as_str()) {
            (Some("assistant"), _) | (_, Some("function_call")) => {
                turns.push((Who::Model, String::new()))
            }
            (_, Some("function_call_output")) => {
                turns.push((Who::Tool, item["output"].to_string()))
            }
            _ => turns.extend(parts.iter().map(|it| {
                (if it["type"] == "tool_result" { Who::Tool } else { Who::User }, it.to_string())
            })),
        }
    }
    turns
}

fn answer(step: Option<Step>, is_claude: bool) -> Reply {
    let command = match step {
        Some(Step::Fail(status)) => {
            let kind = if status == 429 { "rate_limit_error" } else { "invalid_request_error" };
            return Reply {
                status,
                ..json!({"type": "error", "error": {"type": kind, "message": "scripted"}}).into()
            };
        }
        Some(Step::Hang) => {
            std::thread::sleep(std::time::Duration::from_secs(600));
            None
        }
        Some(Step::Run(command)) => Some(command),
        None => None,
    };
    let id = format!("{:016x}", fastrand::u64(..));
    let events = if is_claude { for_claude(&id, command) } else { for_codex(&id, command) };
    let body =
        events.iter().map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap()));
    Reply { status: 200, content_type: "text/event-stream", body: body.collect() }
}

fn for_claude(id: &str, command: Option<String>) -> Vec<Value> {
    let (block, delta, reason) = match command {
        Some(command) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": "Bash", "input": {}}),
            json!({"type": "input_json_delta", "partial_json": json!({"command": command}).to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "That is all."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 900, "output_tokens": 100});
    let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn for_codex(id: &str, command: Option<String>) -> Vec<Value> {
    let item = match command {
        Some(command) => {
            json!({"type": "function_call", "call_id": id, "name": "exec_command", "arguments": json!({"cmd": command}).to_string()})
        }
        None => {
            json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": [{"type": "output_text", "text": "That is all."}]})
        }
    };
    let usage = json!({"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}
