//! A verb's result as one line of JSON, or as text, and its exit code.

use std::io::{self, Write};

use anyhow::{Context, Result};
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
    /// For people, with failures on stderr.
    Text,
}

pub struct Answer {
    json: Map<String, Value>,
    text: Option<String>,
    afterwards: Option<Afterwards>,
    mesh: Option<Mesh>,
}

type Afterwards = Box<dyn FnOnce(&Mesh) -> Result<()>>;

impl Answer {
    /// It is ok and has this action, unless `result` has those keys itself.
    pub fn new(action: &str, result: &impl Serialize) -> Result<Self> {
        let mut json =
            Map::from_iter([("ok".into(), true.into()), ("action".into(), action.into())]);
        if let Value::Object(fields) = serde_json::to_value(result)? {
            json.extend(fields);
        }
        Ok(Self { json, text: None, afterwards: None, mesh: None })
    }

    pub fn with_text(self, text: String) -> Self {
        Self { text: Some(text), ..self }
    }

    /// For moving a position: `step` runs only once the whole answer has been written.
    pub fn once_printed(self, step: impl FnOnce(&Mesh) -> Result<()> + 'static) -> Self {
        Self { afterwards: Some(Box::new(step)), ..self }
    }

    /// Runs a verb in the caller's project.
    pub fn here(verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        Self::within(Mesh::here()?, verb)
    }

    /// A summary that cannot be rewritten does not fail the verb, whose caller would do it twice.
    pub fn within(mesh: Mesh, verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        let answer = verb(&mesh);
        let published = mesh.publish();
        let mut answer = answer?;
        if let Err(error) = published {
            answer.json.insert("summaryError".into(), format!("{error:#}").into());
            let hint = "hooks and watchers miss this change until the next write succeeds";
            render::remark(&render::error::error(&refuse(format!("{error:#}"), hint)));
        }
        Ok(Self { mesh: Some(mesh), ..answer })
    }

    fn deliver(self, style: Style) -> Result<bool> {
        match self.text.filter(|_| style != Style::Json) {
            Some(text) => write_out(anstream::stdout(), &text),
            None => write_out(io::stdout(), &json_line(&self.json)),
        }
        .or_else(|error| if self.afterwards.is_some() { Err(error) } else { Ok(()) })
        .context("the answer could not be printed, so nothing is marked as read")?;
        if let Some((step, mesh)) = self.afterwards.zip(self.mesh) {
            step(&mesh).and_then(|()| mesh.publish())?;
        }
        Ok(self.json["ok"] == true)
    }
}

pub fn print(answer: Result<Answer>, style: Style) -> Exit {
    let complain = |error| render::remark(&render::error::error(&error));
    match (answer.map_err(Failure::from), style) {
        (Ok(answer), _) => match answer.deliver(style) {
            Ok(true) => return Exit::Done,
            Ok(false) => {}
            Err(error) => complain(error),
        },
        (Err(failure), Style::Json) => render::print_data(&json_line(&failure)),
        (Err(failure), Style::Line) => {
            render::print_data(&format!("ok:false {}\n", failure.reason))
        }
        (Err(Failure { error, hint: Some(hint), .. }), Style::Text) => {
            complain(refuse(error, hint))
        }
        (Err(failure), Style::Text) => complain(failure.into()),
    }
    NOT_OK
}

fn write_out(mut stream: impl Write, text: &str) -> io::Result<()> {
    stream.write_all(text.as_bytes()).and_then(|()| stream.flush())
}

fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("an answer is made of JSON values") + "\n"
}
