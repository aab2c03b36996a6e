//! A verb's result as one line of JSON, or as text, and its exit code.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::agents::mesh::{Failure, Mesh};
use crate::cli::{Exit, render, terminal};
use crate::sys::error::refuse;

/// What the mesh verbs exit with when they are not ok.
const NOT_OK: Exit = Exit::WorkRemains;

/// The form in which a verb's result is printed.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Json,
    /// The fixed lines of `--quiet`.
    Line,
    /// For people, with failures on stderr.
    Text,
}

/// A verb's result, ready to print.
pub struct Answer {
    is_ok: bool,
    /// An object, still without its closing brace.
    json: String,
    text: Option<Box<dyn FnOnce() -> String>>,
    afterwards: Option<Afterwards>,
    mesh: Option<Mesh>,
}

type Afterwards = Box<dyn FnOnce(&Mesh) -> Result<()>>;

impl Answer {
    /// `result` is a struct, which gets `ok` and `action` as its first keys.
    pub fn new(action: &str, result: &impl Serialize) -> Result<Self> {
        Self::judged(action, true, result)
    }

    /// For a verb that reports on its work even where that went wrong.
    pub fn judged(action: &str, is_ok: bool, result: &impl Serialize) -> Result<Self> {
        #[derive(Serialize)]
        struct Envelope<'a, T> {
            ok: bool,
            action: &'a str,
            #[serde(flatten)]
            result: T,
        }
        let mut json = serde_json::to_string(&Envelope { ok: is_ok, action, result })?;
        debug_assert_eq!(json, json.parse::<Value>()?.to_string(), "a key is there twice");
        json.pop();
        Ok(Self { is_ok, json, text: None, afterwards: None, mesh: None })
    }

    /// `text` runs only if text is asked for.
    pub fn with_text(self, text: impl FnOnce() -> String + 'static) -> Self {
        Self { text: Some(Box::new(text)), ..self }
    }

    /// For moving a position: `step` runs only once the whole answer has been written.
    pub fn once_printed(self, step: impl FnOnce(&Mesh) -> Result<()> + 'static) -> Self {
        Self { afterwards: Some(Box::new(step)), ..self }
    }

    /// Runs a verb in the caller's project.
    pub fn here(verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        Self::within(Mesh::here()?, verb)
    }

    /// Runs a verb, and then rewrites the summary. A failure of that does not fail the verb, or its
    /// caller would repeat work that was done.
    pub fn within(mesh: Mesh, verb: impl FnOnce(&Mesh) -> Result<Self>) -> Result<Self> {
        let answer = verb(&mesh);
        let published = mesh.publish();
        let mut answer = answer?;
        if let Err(error) = published {
            answer.json += &format!(r#","summaryError":{}"#, json!(format!("{error:#}")));
            let hint = "hooks and watchers miss this change until the next write succeeds";
            terminal::remark(&render::error::error(&refuse(format!("{error:#}"), hint)));
        }
        Ok(Self { mesh: Some(mesh), ..answer })
    }

    fn deliver(self, style: Style) -> Result<bool> {
        match self.text.filter(|_| style != Style::Json) {
            Some(text) => write_out(anstream::stdout(), &text()),
            None => write_out(io::stdout(), &(self.json + "}\n")),
        }
        .or_else(|error| if self.afterwards.is_some() { Err(error) } else { Ok(()) })
        .context("the answer could not be printed, so nothing is marked as read")?;
        if let Some((step, mesh)) = self.afterwards.zip(self.mesh) {
            step(&mesh).and_then(|()| mesh.publish())?;
        }
        Ok(self.is_ok)
    }
}

pub fn print(answer: Result<Answer>, style: Style) -> Exit {
    let complain = |error| terminal::remark(&render::error::error(&error));
    match (answer.map_err(Failure::from), style) {
        (Ok(answer), _) => match answer.deliver(style) {
            Ok(true) => return Exit::Done,
            Ok(false) => {}
            Err(error) => complain(error),
        },
        (Err(failure), Style::Json) => terminal::print_data(&format!("{}\n", json!(failure))),
        (Err(failure), Style::Line) => {
            terminal::print_data(&format!("ok:false {}\n", failure.reason))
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
