//! Writing manifests: a new one, and additions that keep a person's comments and layout.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use reconcilers::manifest::anti_hall::{RETENTION_KEYS, Stated};
use reconcilers::manifest::policy::{Policy, stated_keys};
use reconcilers::manifest::{Argv, LandWith, State};
use reconcilers::names::{Branch, BranchPattern, GateName};
use reconcilers::resources::workspace::Located;
use toml_edit::{Array, DocumentMut, Item, Key, Table, Value, value};

use super::{LIMIT, ManifestFile};
use crate::sys::error::refuse;
use crate::sys::files::{Durability, real_path, write_atomic};

/// A workspace to declare as it stands.
pub struct Declaration {
    pub branch: Branch,
    /// With a comment that says why.
    pub state: Option<(State, &'static str)>,
    title: Option<String>,
    agent: Option<Argv>,
    gates: Option<Vec<GateName>>,
    protect: bool,
    pub prompt: Option<String>,
    /// Left out for a first attempt.
    pub attempt: Option<u32>,
    after: Vec<BranchPattern>,
    pub on: Option<Branch>,
}

impl Declaration {
    /// The declaration of an existing workspace. It repeats what the policy in force says of it, so
    /// that declaring it removes no protection.
    pub fn of(found: &Located, policy: &Policy) -> Self {
        Self {
            branch: found.branch.clone(),
            state: found.archived.then_some((State::Archived, "`active` restores it")),
            title: found.title.clone(),
            agent: found.agent.clone(),
            gates: policy.gates.workspaces.get(&found.branch).cloned(),
            protect: policy.protected.contains(&found.branch),
            prompt: None,
            attempt: None,
            after: Vec::new(),
            on: None,
        }
    }

    /// A workspace that does not exist yet.
    pub fn task(
        branch: Branch,
        title: Option<String>,
        prompt: Option<String>,
        after: Vec<BranchPattern>,
    ) -> Self {
        Self {
            branch,
            state: None,
            title,
            agent: None,
            gates: None,
            protect: false,
            prompt,
            attempt: None,
            after,
            on: None,
        }
    }

    fn table(&self) -> Table {
        let mut table = Table::new();
        let state = self
            .state
            .map(|(state, why)| Value::from(state.to_string()).decorated(" ", format!(" # {why}")));
        table.extend(state.map(|state| ("state", state)));
        table.extend(self.title.as_ref().map(|title| ("title", value(title))));
        table.extend(self.agent.as_ref().map(|agent| ("agent", value(array(agent.words())))));
        table.extend(self.gates.as_ref().map(|gates| ("gates", value(array(gates)))));
        table.extend(self.protect.then(|| ("protect", value(true))));
        table.extend((!self.after.is_empty()).then(|| ("after", value(array(&self.after)))));
        table.extend(self.on.as_ref().map(|parent| ("on", value(parent.as_str()))));
        table.extend(self.attempt.map(|attempt| ("attempt", value(i64::from(attempt)))));
        table.extend(self.prompt.as_ref().map(|prompt| ("prompt", value(prompt))));
        table
    }
}

fn array(items: impl IntoIterator<Item: ToString>) -> Array {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// A commented manifest with no workspaces that declares `policy`, and anti-hall's retention.
pub fn template(policy: &Policy, anti_hall: &Stated) -> String {
    let most = policy.archive.max_per_sweep;
    let per_sweep = (most != Policy::default().archive.max_per_sweep)
        .then(|| format!("max_per_sweep = {most}\n"));
    let stated =
        |(setting, key): &(_, _)| Some(format!("{key} = {}\n", anti_hall.values.get(setting)?));
    let retention: String = RETENTION_KEYS.iter().filter_map(stated).collect();
    let retention = (!retention.is_empty())
        .then(|| format!("\n# As in anti-hall's settings.\n[retention]\n{retention}"));
    let agent = policy.agent.iter().map(|agent| format!("agent = {}\n", array(agent.words())));
    let source = policy.source.iter().map(|it| format!("source = {}\n", value(it.as_str())));
    let defaults = Some(String::from_iter(agent.chain(source))).filter(|keys| !keys.is_empty());
    let examples = [
        ("include", "[\".env\"]"),
        ("ports", "[\"WEB_PORT\"]"),
        ("run", "\"npm ci\""),
        ("launch", "\"tmux\""),
    ];
    let setup = stated_keys(&policy.setup);
    let unset = examples.iter().filter(|(key, _)| !setup.lines().any(|line| line.starts_with(key)));
    let heading = if setup.is_empty() { "# [setup]" } else { "[setup]" };
    let setup = format!(
        "{heading}\n{setup}{}",
        String::from_iter(unset.map(|(key, value)| format!("# {key} = {value}\n")))
    );
    let gates = &policy.gates;
    let checks = gates.checks.iter().map(|(gate, check)| {
        format!("checks.{} = {}\n", Key::new(gate.as_str()), array(check.words()))
    });
    let land = gates.land.iter().map(|land| match land {
        LandWith::Method(method) => format!("land = \"{method}\"\n"),
        LandWith::Command(command) => format!("land = {}\n", array(command.words())),
    });
    let land = land
        .chain((!gates.manual.is_empty()).then(|| format!("manual = {}\n", array(&gates.manual))));
    let timeout = (gates.timeout != Policy::default().gates.timeout)
        .then(|| format!("timeout = \"{}\"\n", gates.timeout));
    let examples = [
        gates.checks.is_empty().then(|| "# checks.tests_passed = [\"npm\", \"test\"]\n".into()),
        gates.land.is_none().then(|| {
            "# land = \"squash\"        # hiveform merges finished work, and pushes it\n".into()
        }),
    ];
    format!(
        include_str!("template.toml"),
        project = stated_keys(&policy.project),
        setup = setup,
        defaults = defaults.map(|keys| format!("\n[defaults]\n{keys}")).unwrap_or_default(),
        required = array(&gates.required),
        commands = checks
            .chain(land)
            .chain(timeout)
            .chain(examples.into_iter().flatten())
            .collect::<String>(),
        idle = policy.archive.idle,
        unfocused = policy.archive.unfocused,
        more = per_sweep.into_iter().chain(retention).collect::<String>(),
    )
}

impl ManifestFile {
    /// The same manifest with these workspaces added.
    pub fn with(&self, entries: &[Declaration]) -> Result<Self> {
        let mut document: DocumentMut = self.text.parse()?;
        let text = match document.get_mut("workspaces") {
            Some(Item::Value(Value::InlineTable(workspaces))) => {
                for entry in entries {
                    workspaces
                        .insert(entry.branch.as_str(), entry.table().into_inline_table().into());
                }
                document.to_string()
            }
            // Appending leaves every byte that was there as it was.
            _ => {
                let table = |entry: &Declaration| {
                    format!("\n[workspaces.{}]\n{}", Key::new(entry.branch.as_str()), entry.table())
                };
                let added = (if self.text.ends_with('\n') { "" } else { "\n" }).to_owned()
                    + &entries.iter().map(table).collect::<String>();
                self.text.clone()
                    + &if self.text.contains("\r\n") { added.replace('\n', "\r\n") } else { added }
            }
        };
        Ok(Self { path: self.path.clone(), text })
    }

    /// Writes the file, and fails if it exists.
    pub fn create(&self) -> Result<()> {
        let written =
            File::create_new(&self.path).and_then(|mut file| file.write_all(self.text.as_bytes()));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Replaces the file atomically, following a symlink.
    pub fn replace(&self) -> Result<()> {
        if self.text.len() as u64 > LIMIT.as_u64() {
            let cause = format!("the manifest would be over its limit of {LIMIT}");
            return Err(refuse(cause, "add fewer tasks, or run `hiveform clean --forget` first"));
        }
        write_atomic(&real_path(&std::path::absolute(&self.path)?), &self.text, Durability::Synced)
    }
}
