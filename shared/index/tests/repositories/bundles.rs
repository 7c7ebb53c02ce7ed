use std::os::unix::fs::PermissionsExt;

use flate2::read::GzDecoder;
use weir_index::Cache;

use crate::support::{Repo, View, options};

pub fn bundle(view: &View, id: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    view.indexed.write_bundle(&view.snapshot, &view.target(id).bundle, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_bundle_keeps_modes_and_links_and_is_repeatable() {
    let long = "n".repeat(150);
    let repo = Repo::new(&format!(
        "=== app/main.tf\nBACKEND\n=== app/weir.toml\nenvironments = ['a', 'b']\n=== app/run.sh\n=== app/link -> ../{long}\n=== {long}
=== app/unread.png\nversion https://git-lfs.github.com/spec/v1\n"
    ));
    let plain = repo.index();
    std::fs::set_permissions(repo.path().join("app/run.sh"), PermissionsExt::from_mode(0o700)).unwrap();
    let view = repo.index();
    assert_eq!(plain.changed(&view), ["app@a", "app@b"]);
    assert_eq!(view.target("app@a").bundle, view.target("app@b").bundle);

    let bytes = bundle(&view, "app@a");
    assert_eq!(bytes, bundle(&repo.add("=== unrelated").index(), "app@b"));
    let mut archive = tar::Archive::new(GzDecoder::new(bytes.as_slice()));
    let entries = archive.entries().unwrap().map(Result::unwrap).map(|entry| {
        let link = entry.link_name().unwrap().map(|target| target.display().to_string());
        format!(
            "{} {}",
            entry.path().unwrap().display(),
            link.unwrap_or(format!("{:o}", entry.header().mode().unwrap()))
        )
    });
    let expected =
        [&format!("app/link ../{long}"), "app/main.tf 644", "app/run.sh 755", &format!("{long} 644")];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
}

#[test]
fn a_saved_cache_spares_all_but_new_content() {
    let repo = Repo::new(
        "=== a/main.tf\nBACKEND\nmodule \"m\" { source = \"../m\" }\n=== a/terraform.tfvars\nx = 1.1\n=== b/main.tf\nBACKEND
=== m/main.tf\nlocals { x = [for name in [\"a\"] : file(\"../${name}.txt\")] }\n=== a.txt\n=== broken/main.tf\n{",
    );
    let first = Cache::default();
    weir_index::index_with(&repo.commit(), &options(), &first).unwrap();
    assert_eq!(first.parsed(), 5);

    let snapshot = repo.add("=== b/more.tf\nlocals {}").commit();
    let second = Cache::load(&first.save().unwrap());
    let indexed = weir_index::index_with(&snapshot, &options(), &second).unwrap();
    assert_eq!(second.parsed(), 1);
    assert_eq!(indexed.index, weir_index::index(&snapshot, &options()).unwrap().index);

    let corrupt = Cache::load(b"not a cache");
    assert_eq!(weir_index::index_with(&snapshot, &options(), &corrupt).unwrap().index, indexed.index);
}
