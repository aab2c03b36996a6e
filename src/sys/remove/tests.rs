use super::*;
use crate::sys::process::Process;

fn sh(folder: &Path, script: &str) -> Result<String> {
    Process::new("sh", folder).args(["-ec", script]).text()
}

#[test]
fn a_tree_goes_with_its_read_only_folders_but_not_what_it_links_to() {
    let root = tempfile::tempdir().unwrap();
    let make = "mkdir -p keep tree/ro/shut; touch keep/file tree/ro/shut/file; mkfifo tree/pipe
        ln -s ../keep tree/link; ln -s keep link; chmod 0 tree/ro/shut; chmod 500 tree/ro tree";
    sh(root.path(), make).unwrap();
    for name in ["tree", "link", "tree", "missing/too"] {
        tree(&root.path().join(name)).unwrap();
    }
    assert_eq!(sh(root.path(), "find .").unwrap(), ".\n./keep\n./keep/file\n");
}

#[test]
fn a_mount_is_not_entered() {
    let root = tempfile::tempdir().unwrap();
    let mount = "mkdir -p keep tree/mount; touch keep/file; mount --bind keep tree/mount";
    if let Err(error) = sh(root.path(), mount) {
        return eprintln!("skipped: {error}");
    }
    let removed = tree(&root.path().join("tree"));
    sh(root.path(), "umount tree/mount; test -f keep/file").unwrap();
    assert!(removed.unwrap_err().to_string().contains("mount point"));
}
