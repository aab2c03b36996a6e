//! Which project a folder belongs to, and the keys that name it in the mesh.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::Repository;
use reconcilers::names::{CommitId, RepoKey, WorkspaceId, sha256_hex};

use super::git;
use super::git::admin::{is_git_dir, stated_git_dir};
use crate::sys::error::refuse;
use crate::sys::files::{read_text, real_path};

/// A repository with all of its worktrees, as seen from one folder inside it.
#[derive(Debug, Clone)]
pub struct Project {
    pub key: RepoKey,
    /// The git directory that the worktrees share.
    pub common_dir: PathBuf,
    /// The top of the worktree that the folder is in, or the git directory of a bare repository.
    pub top: PathBuf,
    /// Whether `top` is a linked worktree.
    pub linked: bool,
}

impl Project {
    /// Reads `.git` entries and runs git only to tell a submodule from a nested clone, so that
    /// commands on an agent's hot path start no process.
    pub fn containing(folder: &Path) -> Result<Self> {
        let mut project = Self::nearest(&real_path(folder))?.ok_or_else(|| {
            refuse(
                format!("{} is not inside a git repository", folder.display()),
                "run hiveform in a checkout of your project, or name one with `-C DIR`",
            )
        })?;
        while let Some(superproject) = project.superproject() {
            project = superproject;
        }
        Ok(project)
    }

    /// The Primary's id in the mesh.
    pub fn primary_id(&self) -> WorkspaceId {
        mesh_id(self.common_dir.parent().unwrap_or(&self.common_dir))
    }

    pub fn repository(&self) -> Result<Repository> {
        if let Some(path) = [&self.common_dir, &self.top].iter().find(|it| it.to_str().is_none()) {
            let cause = format!("the path {} is not UTF-8", path.display());
            return Err(refuse(cause, "rename the folder"));
        }
        git::repository::observe(&self.common_dir, (!self.linked).then_some(&self.top))
    }

    /// The commit that is checked out at `top`, if git's files tell.
    pub fn head(&self) -> Option<CommitId> {
        git::head::commit(&self.common_dir, &stated_git_dir(&self.top).ok()??)
    }

    fn nearest(folder: &Path) -> Result<Option<Self>> {
        for top in folder.ancestors() {
            let Some(git_dir) = stated_git_dir(top)? else {
                if is_bare_repository(top) {
                    return Ok(Some(Self::new(top.to_owned(), top, false)));
                }
                continue;
            };
            let shared = read_text(&git_dir.join("commondir"))?;
            let common_dir = git_dir.join(shared.as_deref().map_or("", str::trim_end));
            return Ok(Some(Self::new(real_path(&common_dir), top, shared.is_some())));
        }
        Ok(None)
    }

    fn new(common_dir: PathBuf, top: &Path, linked: bool) -> Self {
        Self { key: repo_key(&common_dir), common_dir, top: top.to_owned(), linked }
    }

    fn superproject(&self) -> Option<Self> {
        let outer = Self::nearest(self.top.parent()?).ok()??;
        if outer.common_dir == self.common_dir {
            return None;
        }
        let ask = git::read(&self.top).args(["rev-parse", "--show-superproject-working-tree"]);
        (!ask.stdout().ok()?.is_empty()).then_some(outer)
    }
}

fn is_bare_repository(folder: &Path) -> bool {
    !folder.ends_with(".git") && is_git_dir(folder)
}

/// The id that a worktree has in the mesh by its real path alone. The Primary registers under it.
pub fn mesh_id(worktree: &Path) -> WorkspaceId {
    format!("primary-{}", path_hash(worktree, 8)).try_into().expect("hex is a safe id")
}

/// The id under which hiveform registers a child: readable, and unique across projects.
pub fn child_id(worktree: &Path) -> WorkspaceId {
    format!("{}-{}", slug(worktree), path_hash(worktree, 10))
        .try_into()
        .expect("a slug is a safe id")
}

fn repo_key(common_dir: &Path) -> RepoKey {
    let slug = slug(common_dir.parent().unwrap_or(common_dir));
    format!("{slug}-{}", path_hash(common_dir, 6)).try_into().expect("a slug is a safe id")
}

fn path_hash(path: &Path, digits: usize) -> String {
    sha256_hex(path.to_string_lossy().as_bytes())[..digits].to_owned()
}

fn slug(folder: &Path) -> String {
    let mut slug = String::new();
    for c in folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase().chars() {
        if c.is_ascii_alphanumeric() {
            slug.push(c);
        } else if !slug.ends_with('-') {
            slug.push('-');
        }
    }
    slug.truncate(40);
    Some(slug.trim_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("repo").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_agree_with_anti_hall() {
        let a = |count| "a".repeat(count);
        for (common_dir, key, primary) in [
            ("shop/.git", "shop-9229f1", "primary-52efbb07"),
            ("Shop/.git", "shop-4c3f5a", "primary-3ae0222c"),
            ("My Shop (v2)/.git", "my-shop-v2-3b3314", "primary-02f2fce5"),
            ("caf\u{e9}_app/.git", "caf-app-de7c2d", "primary-b939a2ae"),
            ("cafe\u{301}_app/.git", "cafe-app-190cfb", "primary-19bb0b22"),
            ("商店/.git", "repo-dd9787", "primary-48efe7cf"),
            ("İzmir/.git", "i-zmir-e76136", "primary-80aea347"),
            (&format!("_{}/.git", a(50)), &format!("{}-df3bf6", a(39)), "primary-31646c06"),
            (&format!("{}.tail/.git", a(39)), &format!("{}-732f6b", a(39)), "primary-5082e35f"),
            ("shop.git", "code-30b32d", "primary-d7059a03"),
        ] {
            let code = Path::new("/home/dev/code");
            let project = Project::new(code.join(common_dir), code, false);
            assert_eq!((project.key.as_str(), project.primary_id().as_str()), (key, primary));
        }
        assert_eq!(mesh_id(Path::new("/home/dev/wt/fix-cart")).as_str(), "primary-2b65975e");
    }
}
