//! A scripted model that speaks the APIs of all four hosts.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::{Reply, Server};

/// What each answer reports.
pub const TOKENS: u64 = 1000;

/// One answer of the model.
#[derive(Debug, Clone)]
pub enum Step {
    Run(String),
    /// Calls a tool, whose name may follow its namespace and a dot.
    Call(&'static str, Value),
    /// Ends the turn with these words.
    Say(&'static str),
    /// An HTTP error, for this and every later request until the next ask.
    Fail(u16),
    /// The same, for a conversation that is too long.
    TooLong,
    /// No answer for a long time.
    Hang,
}

/// The last thing that hiveform asked of an agent, and the first.
pub struct Ask {
    pub host: &'static str,
    pub first: String,
    pub last: String,
}

/// What hiveform's prompts hold, and its hooks' reminders do not. The last is for the tests' own.
const ASKS: [&str; 5] = [
    "hiveform runs you",
    "hiveform: You ",
    "hiveform: Your work",
    "unread message. Run",
    "Scripted:",
];

/// The API that one host speaks.
struct Api {
    host: &'static str,
    address: &'static str,
    /// The key of a request's conversation.
    conversation: &'static str,
    /// The tool that runs a command, and its parameter.
    shell: (&'static str, &'static str),
    events: fn(&str, &Answer) -> Vec<Value>,
}

const APIS: [Api; 4] = [
    Api {
        host: "claude",
        address: "/v1/messages?",
        conversation: "messages",
        shell: ("Bash", "command"),
        events: for_claude,
    },
    Api {
        host: "codex",
        address: "/v1/responses",
        conversation: "input",
        shell: ("exec_command", "cmd"),
        events: for_codex,
    },
    Api {
        host: "gemini",
        address: ":streamGenerateContent",
        conversation: "contents",
        shell: ("run_shell_command", "command"),
        events: for_gemini,
    },
    Api {
        host: "opencode",
        address: "/v1/chat/completions",
        conversation: "messages",
        shell: ("bash", "command"),
        events: for_opencode,
    },
];

enum Answer {
    Words(&'static str),
    Tool(&'static str, Value),
}

#[derive(PartialEq)]
enum Who {
    User,
    Model,
    Tool,
}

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
        // A host that meets a full context tries to summarise it, or parts of it.
        let full = Mutex::new(HashSet::new());
        let server = Server::start(move |url, request| {
            let Some(api) = APIS.iter().find(|api| url.contains(api.address)) else {
                return Reply { status: 404, ..json!({}).into() };
            };
            let turns = turns(&request[api.conversation]);
            let is_ask = |(who, text): &(Who, String)| {
                *who == Who::User && ASKS.iter().any(|ask| text.contains(ask))
            };
            // A request with no shell is a side job, such as finding a title.
            let has_shell = request.to_string().contains(&format!(r#""name":"{}""#, api.shell.0));
            let asks = turns.iter().position(is_ask).zip(turns.iter().rposition(is_ask));
            let Some((first, last)) = asks.filter(|_| has_shell) else {
                let is_full = full.lock().unwrap().contains(api.host);
                return answer(api, is_full.then_some(&Step::TooLong));
            };
            let ask =
                Ask { host: api.host, first: turns[first].1.clone(), last: turns[last].1.clone() };
            let taken = turns[last..].iter().filter(|it| it.0 == Who::Model).count();
            let steps = script(&ask);
            let is_failure = |step: &&Step| matches!(step, Step::Fail(_) | Step::TooLong);
            let failure = steps.iter().take(taken + 1).find(is_failure);
            match failure {
                Some(Step::TooLong) => full.lock().unwrap().insert(api.host),
                _ => full.lock().unwrap().remove(api.host),
            };
            let news = turns.iter().rev().take_while(|it| it.0 != Who::Model);
            notes.lock().unwrap().extend(news.map(|it| it.1.clone()));
            answer(api, failure.or(steps.get(taken)))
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

fn turns(conversation: &Value) -> Vec<(Who, String)> {
    let mut turns = Vec::new();
    for item in conversation.as_array().into_iter().flatten() {
        let content = item.get("parts").unwrap_or(&item["content"]);
        let parts = content.as_array().cloned().unwrap_or_else(|| vec![content.clone()]);
        match (item["role"].as_str(), item["type"].as_str()) {
            (Some("assistant" | "model"), _) | (_, Some("function_call")) => {
                turns.push((Who::Model, String::new()))
            }
            (Some("tool"), _) | (_, Some("function_call_output")) => {
                turns.push((Who::Tool, item.to_string()))
            }
            _ => turns.extend(parts.iter().map(|part| {
                let is_result =
                    part["type"] == "tool_result" || part["functionResponse"].is_object();
                (if is_result { Who::Tool } else { Who::User }, part.to_string())
            })),
        }
    }
    turns
}

fn answer(api: &Api, step: Option<&Step>) -> Reply {
    let answer = match step {
        Some(Step::Fail(status)) => return failure(api, *status, "scripted"),
        Some(Step::TooLong) => {
            return failure(api, 400, "prompt is too long: 2000001 tokens > 200000 maximum");
        }
        Some(Step::Hang) => {
            std::thread::sleep(std::time::Duration::from_secs(600));
            Answer::Words("Late.")
        }
        Some(Step::Run(command)) => {
            Answer::Tool(api.shell.0, json!({api.shell.1: command, "description": "scripted"}))
        }
        Some(Step::Call(tool, input)) => Answer::Tool(tool, input.clone()),
        Some(Step::Say(words)) => Answer::Words(words),
        None => Answer::Words("That is all."),
    };
    stream((api.events)(&format!("{:016x}", fastrand::u64(..)), &answer))
}

/// The errors imitate the providers'; they are no recordings.
fn failure(api: &Api, status: u16, message: &str) -> Reply {
    let (kind, name) = match status {
        401 => ("authentication_error", "UNAUTHENTICATED"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        _ => ("invalid_request_error", "INVALID_ARGUMENT"),
    };
    let mut error = json!({"type": kind, "message": message, "status": name});
    if api.host == "gemini" {
        error["code"] = status.into();
    } else if message.contains("too long") {
        error["code"] = "context_length_exceeded".into();
    }
    // Codex knows this one only inside a stream.
    if api.host == "codex" && error["code"].is_string() {
        return stream(vec![
            json!({"type": "response.failed", "response": {"id": "0", "error": error}}),
        ]);
    }
    Reply { status, ..json!({"type": "error", "error": error}).into() }
}

fn stream(events: Vec<Value>) -> Reply {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    Reply {
        status: 200,
        content_type: "text/event-stream",
        body: events.iter().map(frame).collect(),
    }
}

fn for_claude(id: &str, answer: &Answer) -> Vec<Value> {
    let (block, delta, reason) = match answer {
        Answer::Tool(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Answer::Words(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": TOKENS - 100, "output_tokens": 100});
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

fn for_codex(id: &str, answer: &Answer) -> Vec<Value> {
    let item = match answer {
        Answer::Tool(name, input) => {
            let (space, name) = name.split_once('.').map_or((None, *name), |it| (Some(it.0), it.1));
            json!({"type": "function_call", "call_id": id, "namespace": space, "name": name, "arguments": input.to_string()})
        }
        Answer::Words(text) => {
            json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let usage = json!({"input_tokens": TOKENS - 100, "output_tokens": 100, "total_tokens": TOKENS});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

fn for_gemini(id: &str, answer: &Answer) -> Vec<Value> {
    let part = match answer {
        Answer::Tool(name, input) => json!({"functionCall": {"name": name, "args": input}}),
        Answer::Words(text) => json!({"text": text}),
    };
    let usage = json!({"promptTokenCount": TOKENS - 100, "candidatesTokenCount": 100, "totalTokenCount": TOKENS});
    let candidate =
        json!({"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    vec![json!({"candidates": [candidate], "usageMetadata": usage, "responseId": id})]
}

fn for_opencode(id: &str, answer: &Answer) -> Vec<Value> {
    let (delta, reason) = match answer {
        Answer::Tool(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        Answer::Words(text) => (json!({"role": "assistant", "content": text}), "stop"),
    };
    let usage =
        json!({"prompt_tokens": TOKENS - 100, "completion_tokens": 100, "total_tokens": TOKENS});
    let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
    vec![json!({"id": id, "object": "chat.completion.chunk", "choices": [choice], "usage": usage})]
}
