//! A verb's result as one line of JSON, or as text, and its exit code.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::cli::Exit;
use crate::error::refuse;
use crate::mesh::{Failure, Mesh};
use crate::render;

/// What the mesh verbs exit with when they are not ok.
const NOT_OK: Exit = Exit::WorkRemains;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Json,
    /// The fixed lines of `--quiet`.
    Line,
}

pub struct Answer {
    json: Map<String, Value>,
    text: Option<String>,
}

impl Answer {
    /// It is ok and has this action, unless `result` has those keys itself.
    pub fn new(action: &str, result: &impl Serialize) -> Result<Self> {
        let mut json =
            Map::from_iter([("ok".into(), true.into()), ("action".into(), action.into())]);
        if let Value::Object(fields) = serde_json::to_value(result)? {
            json.extend(fields);
        }
        Ok(Self { json, text: None })
    }

    pub fn with_text(self, text: String) -> Self {
        Self { text: Some(text), ..self }
    }

    /// Runs a verb in the caller's project.
    pub fn here(verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        Self::within(&Mesh::here()?, verb)
    }

    /// A summary that cannot be rewritten does not fail the verb, whose caller would do it twice.
    pub fn within(mesh: &Mesh, verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        let answer = verb(mesh);
        let published = mesh.publish();
        let mut answer = answer?;
        if let Err(error) = published {
            answer.json.insert("summaryError".into(), format!("{error:#}").into());
            let hint = "hooks and watchers miss this change until the next write succeeds";
            render::remark(&render::error::error(&refuse(format!("{error:#}"), hint)));
        }
        Ok(answer)
    }
}

pub fn print(answer: Result<Answer>, style: Style) -> Exit {
    match answer.map_err(Failure::from) {
        Ok(Answer { json, text }) => {
            let ok = json["ok"] == true;
            match text.filter(|_| style != Style::Json) {
                Some(text) => render::print(&text),
                None => render::print_data(&json_line(&json)),
            }
            if ok { Exit::Done } else { NOT_OK }
        }
        Err(failure) => {
            match style {
                Style::Json => render::print_data(&json_line(&failure)),
                Style::Line => render::print_data(&format!("ok:false {}\n", failure.reason)),
            }
            NOT_OK
        }
    }
}

fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("an answer is made of JSON values") + "\n"
}
