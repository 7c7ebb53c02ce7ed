use weir_core::ids::TargetId;
use weir_core::index::Target;

use self::support::Repo;
use super::*;
use crate::publish::tests::{Memory, options};

#[allow(dead_code)]
#[path = "../../../../shared/index/tests/repositories/support.rs"]
mod support;

const HEAD_REF: &str = "refs/heads/change";

/// Text in which edits to different lines merge.
fn lines(first: &str, last: &str) -> String {
    let middle = "# a line that both sides leave as it is\n".repeat(20);
    format!("# {first}\n{middle}# {last}\n")
}

/// Three components on `main`, with the branch `change` checked out.
fn repository() -> Repo {
    let repo = Repo::new("=== app/main.tf\nBACKEND\n=== data/main.tf\nBACKEND\n=== idle/main.tf\nBACKEND\n");
    repo.write("app/notes.tf", lines("first", "last"));
    repo.commit();
    repo.git(&["checkout", "-qb", "change"]);
    repo
}

fn commit_on(repo: &Repo, branch: &str, path: &str, text: &str) {
    repo.git(&["checkout", "-q", branch]);
    repo.write(path, text);
    repo.commit();
}

/// Adds empty commits to the current branch.
fn lengthen(repo: &Repo, commits: usize) {
    let repository = gix::open(repo.path()).unwrap();
    let ada = gix::actor::SignatureRef { name: "Ada".into(), email: "".into(), time: "0 +0000" };
    let tree = repository.head_tree_id().unwrap();
    let next = |parent, _| repository.new_commit_as(ada, ada, "Wait", tree, [parent]).unwrap().id;
    let tip = (0..commits).fold(repository.head_id().unwrap().detach(), next);
    repo.git(&["update-ref", "HEAD", &tip.to_string()]);
}

fn request(repo: &Repo) -> Merge {
    let [base, head] = ["main", "change"].map(|branch| repo.git(&["rev-parse", branch]).into());
    Merge { base, head, head_ref: HEAD_REF.to_owned() }
}

fn remote(repo: &Repo) -> Remote {
    Remote { url: format!("file://{}", repo.path().display()), authorization: "none".into() }
}

async fn try_preview(repo: &Repo, store: &Memory, merge: &Merge) -> Result<Index> {
    publish(store, &options(), &remote(repo), "main", merge).await?;
    Ok(format::decode(&store.0.borrow()[&keys::merge_index(&options(), merge)])?)
}

async fn preview(repo: &Repo, store: &Memory) -> Index {
    try_preview(repo, store, &request(repo)).await.unwrap()
}

fn affected(index: &Index) -> Vec<&str> {
    index.proposal.as_ref().unwrap().affected.keys().map(TargetId::as_str).collect()
}

/// Runs git commands on a copy of `main`, and indexes the outcome as a deploy would.
async fn deploy(repo: &Repo, store: &Memory, commands: &[&str]) -> Vec<Target> {
    repo.git(&["checkout", "-q", "--detach", "main"]);
    for command in commands {
        repo.git(&command.split(' ').collect::<Vec<_>>());
    }
    let snapshot = repo.commit();
    crate::publish::publish(store, &options(), &snapshot).await.unwrap();
    let stored = &store.0.borrow()[&keys::index(&options(), &snapshot.commit().id)];
    format::decode::<Index>(stored).unwrap().targets
}

async fn assert_merges_as_git_does(repo: &Repo) {
    let index = preview(repo, &Memory::default()).await;
    assert_eq!(index.proposal.unwrap().conflicts, [""; 0]);
    assert_eq!(index.targets, deploy(repo, &Memory::default(), &["merge -q change"]).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_preview_has_what_a_merge_a_squash_or_a_rebase_deploys() {
    let (repo, previewed) = (repository(), Memory::default());
    commit_on(&repo, "change", "app/notes.tf", &lines("changed", "last"));
    commit_on(&repo, "change", "app/more.tf", "");
    commit_on(&repo, "main", "app/notes.tf", &lines("first", "moved on"));
    commit_on(&repo, "main", "data/more.tf", "");
    let index = preview(&repo, &previewed).await;
    assert_eq!(affected(&index), ["app"]);
    assert_eq!((&index.commit.id, index.commit.subject.as_str()), (&request(&repo).head, "Change things"));
    assert_eq!(index.proposal.as_ref().unwrap().base, request(&repo).base);

    // Nothing is stored but the index and one bundle, and so no parse cache.
    let bundle = keys::bundle(&options().repository, &index.targets[0].bundle);
    let stored: Vec<_> = previewed.0.borrow().keys().cloned().collect();
    assert_eq!(stored, [bundle.clone(), keys::merge_index(&options(), &request(&repo))]);

    let rebase = ["checkout -q --detach change", "rebase -q main"];
    for commands in [&["merge -q change"][..], &["merge -q --squash change"], &rebase] {
        let deployed = Memory::default();
        assert_eq!(index.targets, deploy(&repo, &deployed, commands).await);
        assert_eq!(previewed.0.borrow()[&bundle], deployed.0.borrow()[&bundle]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_preview_reads_the_parse_cache_and_leaves_it_alone() {
    let (repo, store) = (repository(), Memory::default());
    commit_on(&repo, "change", "app/more.tf", "# more");
    deploy(&repo, &store, &[]).await;
    let cache = || store.0.borrow()[&keys::outlines(&options().repository)].clone();
    let before = cache();
    let work = publish(&store, &options(), &remote(&repo), "main", &request(&repo)).await.unwrap();
    assert_eq!(work, Work { parsed: 1, uploaded: 1 });
    assert_eq!(cache(), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_follows_a_rename() {
    let repo = repository();
    repo.git(&["mv", "app/notes.tf", "data/renamed.tf"]);
    commit_on(&repo, "change", "data/renamed.tf", &lines("renamed", "last"));
    commit_on(&repo, "main", "app/notes.tf", &lines("first", "edited"));
    assert_merges_as_git_does(&repo).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_names_its_first_paths_and_has_no_targets() {
    let repo = repository();
    for branch in ["change", "main"] {
        commit_on(&repo, branch, "app/notes.tf", &lines(branch, "last"));
        (0..60).for_each(|number| repo.write(&format!("data/{number:02}.txt"), branch));
        repo.commit();
    }
    let index = preview(&repo, &Memory::default()).await;
    let conflicts = index.proposal.unwrap().conflicts;
    assert_eq!((conflicts.len(), &*conflicts[0], &*conflicts[49]), (50, "app/notes.tf", "data/48.txt"));
    assert_eq!((index.targets.len(), index.commit.id), (0, request(&repo).head));
}

#[tokio::test(flavor = "multi_thread")]
async fn unrelated_histories_conflict() {
    let repo = repository();
    repo.git(&["checkout", "-q", "--orphan", "unrelated"]);
    repo.git(&["commit", "-qm", "Start again"]);
    repo.git(&["branch", "-M", "change"]);
    assert_eq!(preview(&repo, &Memory::default()).await.proposal.unwrap().conflicts, ["."]);
}

/// A shallow fetch reaches the first commit by a short way, and not the true merge base.
#[tokio::test(flavor = "multi_thread")]
async fn a_merge_base_beyond_the_first_fetch_is_found() {
    for commits in [40, 1100] {
        let repo = repository();
        commit_on(&repo, "main", "app/notes.tf", &lines("shared", "last"));
        repo.git(&["checkout", "-q", "-B", "change"]);
        commit_on(&repo, "change", "app/notes.tf", &lines("first", "last"));
        repo.git(&["checkout", "-q", "-b", "side", "main~1"]);
        commit_on(&repo, "side", "data/side.tf", "");
        repo.git(&["checkout", "-q", "main"]);
        lengthen(&repo, commits);
        repo.git(&["merge", "-q", "side"]);
        assert_eq!(affected(&preview(&repo, &Memory::default()).await), ["app"]);
        assert_merges_as_git_does(&repo).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn branches_that_merged_each_other_merge() {
    let repo = repository();
    commit_on(&repo, "change", "app/notes.tf", &lines("changed", "last"));
    commit_on(&repo, "main", "app/notes.tf", &lines("first", "moved on"));
    repo.git(&["merge", "-q", "change"]);
    repo.git(&["checkout", "-q", "change"]);
    repo.git(&["merge", "-q", "main~1"]);
    commit_on(&repo, "change", "app/notes.tf", &lines("changed again", "moved on"));
    assert_merges_as_git_does(&repo).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_requested_commits_are_merged_while_the_refs_have_them() {
    let (repo, store) = (repository(), Memory::default());
    commit_on(&repo, "change", "app/more.tf", "");
    let merge = request(&repo);
    commit_on(&repo, "main", "app/more.tf", "# would conflict");
    commit_on(&repo, "change", "data/later.tf", "");
    assert_eq!(affected(&try_preview(&repo, &store, &merge).await.unwrap()), ["app"]);

    let failure = async || format!("{:#}", try_preview(&repo, &store, &merge).await.unwrap_err());
    repo.git(&["reset", "-q", "--hard", "main"]);
    assert!(failure().await.starts_with(&format!("{HEAD_REF} no longer has the commit {}", merge.head)));
    repo.git(&["branch", "-m", "renamed"]);
    assert!(failure().await.ends_with("the host has no refs/heads/change; it may have been deleted"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_four_thousand_files_is_indexed() {
    let repo = repository();
    for number in 0..4000 {
        repo.write(
            &format!("app/{number:04}.tf"),
            format!("resource \"aws_vpc\" \"v{}\" {{}}\n", number % 100),
        );
    }
    repo.commit();
    commit_on(&repo, "main", "data/more.tf", "");
    let index = preview(&repo, &Memory::default()).await;
    assert_eq!(affected(&index), ["app"]);
    let app = &index.proposal.unwrap().affected["app"];
    assert_eq!((app.reasons.len() + app.more_reasons, app.code.len()), (4000, 1));
}
