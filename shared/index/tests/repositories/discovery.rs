use crate::support::{NONE, Repo, index};

#[test]
fn finds_backends_in_every_kind_of_file() {
    let view = index(
        r#"
=== main.tf
BACKEND
=== json/main.tf.json
{"terraform": [{"//": "note", "backend": {"s3": {"key": "json.tfstate"}}}]}
=== tofu/main.tofu
BACKEND
=== with space/ü.tf
BACKEND
=== linked/backend.tf -> ../tofu/main.tofu
=== overridden/main.tf
terraform {
  backend "local" {}
}
=== overridden/a_override.tf
terraform {
  backend "s3" { key = "override.tfstate" }
}
=== shadowed/main.tf
BACKEND
=== shadowed/main.tofu
=== commented/main.tf
# terraform { backend "s3" {} }
=== hidden/.main.tf
BACKEND
=== json/.terraform/modules/copy/main.tf
BACKEND
"#,
    );
    assert_eq!(view.ids(), [".", "json", "linked", "overridden", "tofu", "with space"]);
    assert_eq!(view.state("."), "s3://states/infra/default.tfstate");
    assert_eq!(view.state("json"), "s3://states/json.tfstate");
    assert_eq!(view.state("overridden"), "s3://states/override.tfstate");
    assert_eq!(view.outside("linked"), ["tofu/main.tofu"]);
    assert_eq!(view.indexed.index.commit.author, "Ada <ada@example.com>");
    assert_eq!(view.indexed.index.commit.subject, "Change things");
    view.assert_problems(&[]);
}

#[test]
fn says_why_a_root_is_not_run() {
    let view = index(
        r#"
=== cloud/main.tf
terraform {
  cloud { organization = "acme" }
}
=== gcs/main.tf
terraform {
  backend "gcs" {}
}
=== old/main.tf
BACKEND
=== old/IGNORE
=== unit/terragrunt.hcl
=== unit/main.tf
BACKEND
=== templates/service/main.tf
BACKEND
=== weir.toml
exclude = ["templates/**"]
"#,
    );
    assert_eq!(view.ids(), NONE);
    view.assert_problems(&[
        "Note cloud/main.tf:2 …`cloud` block",
        "Note gcs/main.tf:2 …`gcs`",
        "Note old/IGNORE old is skipped",
        "Note unit/terragrunt.hcl …Terragrunt",
    ]);
}

#[test]
fn weir_toml_names_components_but_not_their_modules() {
    let view = index(
        r#"
=== weir.toml
[[components]]
paths = ["./literal/", "services/*", "deep/**", "servces/api"]
=== literal/main.tf
=== own/main.tf
=== own/weir.toml
=== deep/example/main.tf
=== services/api/main.tf
module "shared" { source = "../shared" }
=== services/shared/main.tf
=== services/docs/README.md
"#,
    );
    assert_eq!(view.ids(), ["literal", "own", "services/api"]);
    assert!(!view.target("own").execution.backend.declared);
    view.assert_problems(&["Warning weir.toml:2 `servces/api`…did you mean `services/api`?"]);
}

#[test]
fn a_file_belongs_to_its_nearest_root_and_to_its_readers() {
    let repo = Repo::new(
        r#"
=== outer/main.tf
BACKEND
locals { read = file("inner/shared.txt") }
=== outer/files/a.txt
=== outer/inner/main.tf
BACKEND
=== outer/inner/own.txt
=== outer/inner/shared.txt
=== outer-2/main.tf
BACKEND
"#,
    );
    let mut before = repo.index();
    for (edited, expected) in [
        ("outer/files/a.txt", &["outer"][..]),
        ("outer/inner/own.txt", &["outer/inner"]),
        ("outer/inner/shared.txt", &["outer", "outer/inner"]),
        ("README.md", &[]),
    ] {
        repo.write(edited, "edited");
        let after = repo.index();
        assert_eq!(before.changed(&after), expected, "{edited}");
        before = after;
    }
}
