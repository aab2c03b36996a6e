//! What should be: the manifest with its defaults applied and its prompt files read.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::facts::Bounds;
use crate::manifest::{
    AntiHall, Argv, Interval, Manifest, Problem, Project, Retention, Setup, State, Units,
    WorkspaceKeys,
};
use crate::names::{Branch, GateName, Month, sha256_hex};
use crate::one_off::OneOff;
use crate::policy::Policy;

pub const DEFAULT_TIMEOUT: Interval = Interval::minutes(30);

/// The prompt is one argument of the agent, and Linux allows an argument 128 KiB.
const LONGEST_PROMPT: usize = 128 * 1024 - 1;

/// Reads a `prompt_file`, or says why it cannot.
pub type ReadPrompt<'a> = &'a dyn Fn(&str) -> Result<String, String>;

#[derive(Debug, Clone)]
pub struct Desired {
    pub project: Project,
    pub setup: Setup,
    pub workspaces: IndexMap<Branch, Declared>,
    pub policy: Policy,
    pub retention: Option<Retention>,
    pub units: Option<Units>,
    /// The bounds of a prune that was approved. They only ever leave bodies out.
    pub prune_within: Option<Bounds>,
    /// Asks for this month's archived bodies back, in place of any pruning.
    pub restore_month: Option<Month>,
    pub anti_hall: AntiHall,
    /// Whether checks and `land` that failed at the current commit are due again.
    pub retry: bool,
    /// Whether this is the timer's recorded copy, under which nothing comes back by itself.
    pub unattended: bool,
    pub one_off: Option<OneOff>,
}

#[derive(Debug, Clone)]
pub struct Declared {
    pub state: State,
    pub source: Option<Branch>,
    pub title: Option<String>,
    pub agent: Argv,
    pub prompt: Option<Prompt>,
    pub after: Vec<Branch>,
}

/// A plan holds only its digest, since plans are passed around and prompts are long.
#[derive(Debug, Clone, PartialEq)]
pub struct Prompt(pub Arc<str>);

impl Serialize for Prompt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("sha256:{}", sha256_hex(&*self.0)))
    }
}

impl Desired {
    pub(crate) fn new(
        manifest: Manifest,
        read_prompt: ReadPrompt,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut prompt_of = |keys, table: &[&str]| {
            prompt(keys, table, read_prompt).map_err(|p| problems.push(p)).ok()?
        };
        let defaults = &manifest.defaults;
        let default_prompt = prompt_of(defaults, &["defaults"]);
        let workspaces = manifest.workspaces.iter().map(|(branch, keys)| {
            let prompt = prompt_of(keys, &["workspaces", branch.as_str()])
                .or_else(|| default_prompt.clone());
            let declared = Declared {
                state: keys.state.or(defaults.state).unwrap_or_default(),
                source: keys.source.clone().or_else(|| defaults.source.clone()),
                title: keys
                    .title
                    .clone()
                    .or_else(|| defaults.title.clone())
                    .filter(|title| !title.is_empty()),
                agent: keys.agent.clone().or_else(|| defaults.agent.clone()).unwrap_or_default().0,
                prompt: prompt.filter(|prompt| !prompt.0.is_empty()),
                after: manifest.after(branch, keys).cloned().collect(),
            };
            (branch.clone(), declared)
        });
        Self {
            workspaces: workspaces.collect(),
            policy: Policy::declared_in(&manifest),
            project: manifest.project,
            setup: manifest.setup,
            retention: manifest.retention,
            units: manifest.units,
            prune_within: None,
            restore_month: None,
            anti_hall: manifest.anti_hall,
            retry: false,
            unattended: false,
            one_off: None,
        }
    }
}

impl Default for Desired {
    /// What a manifest of only `version = 1` declares.
    fn default() -> Self {
        Self::new(Manifest::default(), &|_| Ok(String::new()), &mut Vec::new())
    }
}

fn prompt(
    keys: &WorkspaceKeys,
    table: &[&str],
    read: ReadPrompt,
) -> Result<Option<Prompt>, Problem> {
    let (key, text) = match (&keys.prompt, &keys.prompt_file) {
        (Some(text), _) => ("prompt", Ok(text.clone())),
        (None, Some(file)) => ("prompt_file", read(file)),
        (None, None) => return Ok(None),
    };
    let problem = |message: String, help| Problem::new(&[table, &[key]].concat(), message, help);
    let text = text.map_err(|cause| problem(cause, "the path is relative to the manifest"))?;
    if text.len() > LONGEST_PROMPT {
        let help = "keep the details in a file of the repository, and have the prompt point to it";
        return Err(problem("the prompt is over the limit of 128 KiB".into(), help));
    }
    if text.contains('\0') {
        return Err(problem(
            "the prompt contains a NUL character".into(),
            "save it as plain UTF-8 text",
        ));
    }
    Ok(Some(Prompt(text.into())))
}

impl Manifest {
    /// A workspace does not inherit a wait for itself from `[defaults]`.
    pub(crate) fn after<'a>(
        &'a self,
        branch: &'a Branch,
        keys: &'a WorkspaceKeys,
    ) -> impl Iterator<Item = &'a Branch> {
        let list = keys.after.as_ref().or(self.defaults.after.as_ref());
        list.into_iter().flatten().filter(move |target| keys.after.is_some() || *target != branch)
    }

    pub(crate) fn required_gates(&self) -> Vec<GateName> {
        self.gates.required.clone().unwrap_or_else(GateName::defaults)
    }
}
