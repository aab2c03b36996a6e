//! Finding and reading the manifest file.

mod edit;
pub mod items;
pub mod proposal;
mod tables;

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytesize::ByteSize;
use reconcilers::manifest::Diagnostic;
use reconcilers::manifest::desired::Desired;
use reconcilers::names::BranchPattern;

pub use edit::{Declaration, template};
pub use tables::Tables;

use super::git::trailers;
use super::site::Site;

use crate::sys::error::refuse;
use crate::sys::files::{exists, read_users_text};

/// The manifest's file name.
pub const NAME: &str = "hiveform.toml";
const LIMIT: ByteSize = ByteSize::mib(4);

/// A manifest's path and text.
#[derive(Debug, Clone)]
pub struct ManifestFile {
    pub path: PathBuf,
    pub text: String,
}

/// An error that is shown with the lines that it is about.
#[derive(Debug)]
pub struct Invalid {
    pub file: ManifestFile,
    pub diagnostics: Vec<Diagnostic>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let messages = self.diagnostics.iter().map(|diagnostic| &diagnostic.message);
        write!(
            f,
            "{} is not valid: {}",
            self.file.path.display(),
            reconcilers::text::some_of(messages, 3)
        )
    }
}

impl std::error::Error for Invalid {}

/// None if no file was chosen and the Primary has none.
pub fn desired_if_any(
    site: &Site,
    chosen: Option<&Path>,
    primary: &Path,
) -> Result<Option<Desired>> {
    let path = locate(chosen, primary);
    let is_there = chosen.is_some() || exists(&path)?;
    is_there.then(|| ManifestFile::read(path)?.desired(Some(site))).transpose()
}

/// `--manifest`, else the Primary's.
pub fn locate(chosen: Option<&Path>, primary: &Path) -> PathBuf {
    chosen.map_or_else(|| primary.join(NAME), Path::to_owned)
}

impl ManifestFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        if !exists(&path)? {
            let hint =
                "`hiveform init` writes one from what exists; `--manifest FILE` names another";
            return Err(refuse(format!("there is no manifest at {}", path.display()), hint));
        }
        Ok(Self { text: read_users_text(&path, LIMIT)?, path })
    }

    fn beside(&self, file: &str) -> PathBuf {
        self.path.with_file_name("").join(file)
    }

    /// Every `prompt_file`, whether or not it is there.
    pub fn prompt_files(&self) -> Vec<PathBuf> {
        let files = RefCell::new(Vec::new());
        let _ = Desired::parse(
            &self.text,
            &|file| {
                files.borrow_mut().push(self.beside(file));
                Ok(String::new())
            },
            &|_| Vec::new(),
        );
        files.into_inner()
    }

    /// Parses the manifest, and reads its prompt files. `after` may name what the `site` has on record.
    pub fn desired(&self, site: Option<&Site>) -> Result<Desired> {
        let read_prompt = |file: &str| {
            read_users_text(&self.beside(file), LIMIT).map_err(|error| format!("{error:#}"))
        };
        // TOML keeps the line endings inside a string, and a shell would treat `\r` as part of a
        // word.
        let file = Self { path: self.path.clone(), text: self.text.replace("\r\n", "\n") };
        let mut desired = Desired::parse(&file.text, &read_prompt, &|names| unknown(site, names))
            .map_err(|diagnostics| Invalid { file, diagnostics })?;
        // The default list knows the manifest only under its usual name.
        let gates = &mut desired.policy.gates;
        let name = self.path.file_name().filter(|it| *it != NAME && gates.land.is_some());
        gates.protected.splice(..0, name.and_then(|it| it.to_str()?.parse().ok()));
        Ok(desired)
    }
}

/// Those of `names` that are neither in the ledger nor in a landing's trailers. What cannot be read
/// is for the plan to report.
fn unknown(site: Option<&Site>, names: Vec<BranchPattern>) -> Vec<BranchPattern> {
    let Some(site) = site else { return names };
    let mut names = site.state.unrecorded(names).unwrap_or_default();
    if !names.is_empty() {
        let landed = trailers::names(&site.project.common_dir).unwrap_or_default();
        names.retain(|name| name.select(&landed).is_empty());
    }
    names
}
