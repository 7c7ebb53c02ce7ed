use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use weir_core::index::{Index, Tool};
use weir_index::Repository;

use super::*;

/// Also counts the calls of `has`.
#[derive(Default)]
pub struct Memory(pub RefCell<BTreeMap<String, Vec<u8>>>, Cell<usize>);

impl Objects for Memory {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.borrow().get(key).cloned())
    }

    async fn has(&self, key: &str) -> Result<bool> {
        self.1.update(|looks| looks + 1);
        Ok(self.0.borrow().contains_key(key))
    }

    async fn put(&self, key: String, bytes: Vec<u8>) -> Result<()> {
        self.0.borrow_mut().insert(key, bytes);
        Ok(())
    }
}

pub fn options() -> IndexOptions {
    let tool_versions = Some(BTreeMap::from([(Tool::OpenTofu, vec!["1.11.2".to_owned()])]));
    IndexOptions { repository: "infra".into(), tool_versions, ..IndexOptions::default() }
}

fn write_component(root: &Path, name: &str, comment: &str) {
    std::fs::create_dir_all(root.join(name)).unwrap();
    let text = format!("# {name} {comment}\nterraform {{\n  backend \"s3\" {{}}\n}}\n");
    std::fs::write(root.join(name).join("main.tf"), text).unwrap();
}

/// Commits and publishes, and checks that each target that can run has its bundle.
async fn push(root: &Path, store: &Memory) -> (Work, Index) {
    for command in [
        "init --quiet",
        "add --all",
        "-c user.name=Ada -c user.email=ada@example.com commit --allow-empty -qm Change",
    ] {
        let mut git = Command::new("git");
        assert!(
            git.current_dir(root)
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .args(command.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    let snapshot = Repository::discover(root).unwrap().snapshot(Some("HEAD"), None).unwrap();
    let work = publish(store, &options(), &snapshot).await.unwrap();
    let stored = store.0.borrow();
    let index: Index = format::decode(&stored[&keys::index(&options(), &snapshot.commit().id)]).unwrap();
    for target in &index.targets {
        assert_eq!(
            stored.contains_key(&keys::bundle(&options().repository, &target.bundle)),
            !target.stopped
        );
    }
    (work, index)
}

#[tokio::test(flavor = "multi_thread")]
async fn only_new_content_is_parsed_and_uploaded() {
    let (root, store) = (tempfile::tempdir().unwrap(), Memory::default());
    let root = root.path();
    for number in 0..40 {
        write_component(root, &format!("c{number}"), "first");
    }
    let (work, first) = push(root, &store).await;
    assert_eq!(work, Work { parsed: 40, uploaded: 40 });

    write_component(root, "c7", "second");
    assert_eq!(push(root, &store).await.0, Work { parsed: 1, uploaded: 1 });

    write_component(root, "c7", "first");
    let (work, reverted) = push(root, &store).await;
    assert_eq!(work, Work { parsed: 0, uploaded: 0 });
    assert_eq!(reverted.targets, first.targets);
    assert_eq!(store.1.get(), 2, "only a bundle that the last commit lacked is looked for");

    // As a first try leaves the store when it is cut short.
    let cut = [
        keys::stored_bundles(&options().repository),
        keys::bundle(&options().repository, &first.targets[0].bundle),
    ];
    store.0.borrow_mut().retain(|key, _| !cut.contains(key));
    assert_eq!(push(root, &store).await.0, Work { parsed: 0, uploaded: 1 });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bundle_that_is_too_large_stops_only_its_target() {
    let (root, store) = (tempfile::tempdir().unwrap(), Memory::default());
    let root = root.path();
    write_component(root, "large", "");
    write_component(root, "small", "");
    std::fs::File::create(root.join("large/image")).unwrap().set_len(513 << 20).unwrap();

    let (work, index) = push(root, &store).await;
    assert_eq!(work.uploaded, 1);
    assert_eq!(index.targets.iter().map(|target| target.stopped).collect::<Vec<_>>(), [true, false]);
    assert_eq!(index.diagnostics[0].message, "the files of large pass Weir's limit of 512 MiB");
    assert_eq!(index.diagnostics[0].file.as_deref(), Some("large/image"));
}
