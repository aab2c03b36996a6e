//! The ignored files that `setup.include` copies from the Primary.

use std::path::PathBuf;

use super::Workspace;
use crate::facts::{Fact, Include, Included, Lacking, Worktree};
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::some_of;

/// The Primary's files that `setup.include` stands for.
pub(super) type Includes = Fact<Vec<PathBuf>>;

pub(super) fn includes(world: &World, plan: &mut Plan) -> Includes {
    let ask = |it: Included| (world.costly.includes.ask(it.clone()), it);
    let mut files = Vec::new();
    for (answer, included) in Vec::from_iter(Included::all(&world.policy.setup).map(ask)) {
        let entry = match &included {
            Included::Entry(entry) => entry.as_str(),
            Included::File => Included::FILE,
        };
        let finding = |kind, code, what: &str, hint| {
            Finding::new(Address::Setup, kind, code, format!("`{entry}` {what}"), hint)
        };
        match answer? {
            Include::Ignored { files: found, tied } => {
                files.extend(found.iter().cloned());
                if !tied.is_empty() {
                    let folders = some_of(tied.iter().map(|it| it.display()), 5);
                    let what = format!(
                        "is not copied in full: the programs in {folders} name the Primary's folder, so a copy would run the Primary's code"
                    );
                    let hint =
                        "leave it out, and have `setup.run` make it, for example with `uv sync`";
                    plan.find(finding(Kind::Blocked, Code::IncludeTiedToPrimary, &what, hint));
                }
            }
            Include::Missing if included == Included::File => {}
            Include::Missing => {
                let hint = "it is copied to the workspaces once it is there";
                plan.find(finding(
                    Kind::Waiting,
                    Code::IncludeMissing,
                    "is not in the Primary",
                    hint,
                ));
            }
            Include::NotIgnored => {
                let hint = "add it to .gitignore, or take it out of `include`";
                plan.find(finding(
                    Kind::Blocked,
                    Code::IncludeNotIgnored,
                    "is not ignored by git, so it is not copied",
                    hint,
                ));
            }
        }
    }
    files.sort();
    files.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(files)
}

pub(super) fn lacking(
    workspace: &Workspace,
    worktree: &Worktree,
    includes: &Includes,
    plan: &mut Plan,
) -> Result<Lacking, Finding> {
    let files = workspace.known("what `setup.include` holds", includes.clone())?;
    if files.is_empty() {
        return Ok(Lacking::default());
    }
    let lacking = workspace.world.costly.lacking.ask((worktree.path.clone(), files));
    let lacking = workspace.known("which included files it has", lacking)?;
    if !lacking.exposed.is_empty() {
        let files = some_of(lacking.exposed.iter().map(|path| path.display()), 5);
        let message = format!("its branch does not ignore {files}, so a copy could be committed");
        let hint = "commit the rule to the branch's .gitignore, or put it in .git/info/exclude";
        plan.find(workspace.finding(Kind::Blocked, Code::IncludeNotIgnored, message, hint));
    }
    Ok(lacking.clone())
}
