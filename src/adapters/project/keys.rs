//! The keys that a project and its worktrees start with. They are made from paths as anti-hall
//! makes them, so that both programs find the same store.

use std::path::Path;

use reconcilers::names::{RepoKey, WorkspaceId, sha256_hex};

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

pub(super) fn primary_id(common_dir: &Path) -> WorkspaceId {
    mesh_id(common_dir.parent().unwrap_or(common_dir))
}

pub(super) fn repo_key(common_dir: &Path) -> RepoKey {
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
            let common_dir = code.join(common_dir);
            assert_eq!(
                (repo_key(&common_dir).as_str(), primary_id(&common_dir).as_str()),
                (key, primary)
            );
        }
        assert_eq!(mesh_id(Path::new("/home/dev/wt/fix-cart")).as_str(), "primary-2b65975e");
    }
}
