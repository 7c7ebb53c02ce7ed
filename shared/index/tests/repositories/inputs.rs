use crate::support::{NONE, Repo, index};

const DATA: &str = "
=== data/a.json
=== data/b.json
=== data/c.txt
=== data/deep/d.json
=== other/e.json
";

/// The files outside `app` that it reads, given this configuration.
#[track_caller]
fn assert_reads(configuration: &str, expected: &[&str]) {
    let view = index(&format!("{DATA}=== app/main.tf\nBACKEND\n{configuration}\n"));
    view.assert_problems(&[]);
    assert_eq!(view.outside("app"), expected, "{configuration}");
}

#[test]
fn every_file_function_counts() {
    let functions = [
        "file",
        "filebase64",
        "filebase64sha256",
        "filebase64sha512",
        "fileexists",
        "filemd5",
        "filesha1",
        "filesha256",
        "filesha512",
    ];
    for function in functions {
        assert_reads(&format!(r#"output "x" {{ value = {function}("../data/a.json") }}"#), &["data/a.json"]);
    }
}

#[test]
fn any_spelling_of_a_path_counts() {
    for path in [
        r#""${path.module}/../data/a.json""#,
        r#""${path.root}/.././data//a.json""#,
        r#""${path.cwd}/../data/deep/../a.json""#,
        r#"abspath("../data/a.json")"#,
        r#""${dirname(abspath(path.module))}/data/a.json""#,
        r#"join("/", ["..", "data", "a.json"])"#,
    ] {
        assert_reads(&format!("locals {{ x = file({path}) }}"), &["data/a.json"]);
    }
}

#[test]
fn fileset_takes_what_matches() {
    let reads =
        |arguments, expected| assert_reads(&format!("locals {{ x = fileset({arguments}) }}"), expected);
    reads(r#""../data", "*.json""#, &["data/a.json", "data/b.json"]);
    reads(r#""../data", "**/{a,d}.json""#, &["data/a.json", "data/deep/d.json"]);
    reads(r#"path.module, "../other/*""#, &["other/e.json"]);
    reads(r#""../data/${aws_vpc.x.id}", "*.txt""#, &["data/c.txt"]);
}

#[test]
fn what_is_unknown_becomes_a_glob() {
    let json = ["data/a.json", "data/b.json", "data/deep/d.json"];
    assert_reads(r#"locals { x = file("../data/${data.aws_region.x.name}.json") }"#, &json);
    assert_reads(r#"locals { x = file("${aws_vpc.x.id}/e.json") }"#, &["other/e.json"]);
    assert_reads(r#"locals { x = file("../data/${aws_vpc.x.id}/../../other/e.json") }"#, &["other/e.json"]);
    assert_reads(
        r#"locals { x = file(aws_vpc.x.ok ? "../data/a.json" : "../data/c.txt") }"#,
        &["data/a.json", "data/c.txt"],
    );
}

#[test]
fn a_wholly_unknown_path_selects_on_every_edit_until_narrowed() {
    let repo = Repo::new(&format!("{DATA}=== app/main.tf\nBACKEND\nlocals {{ x = file(aws_vpc.x.id) }}\n"));
    let wide = repo.index();
    wide.assert_problems(&["Warning app/main.tf:4 no part of this path is known"]);
    assert_eq!(wide.changed(&repo.add("=== anywhere.txt").index()), ["app"]);

    let narrow = repo.add("=== app/weir.toml\nignore = ['/**']\ninputs = ['../other']").index();
    narrow.assert_problems(&[]);
    assert_eq!(narrow.files("app"), ["app/main.tf", "other/e.json"]);
}

#[test]
fn providers_and_programs_read_files_too() {
    let deep = &["data/deep/d.json"];
    assert_reads(r#"data "archive_file" "x" { source_dir = "../data/deep" }"#, deep);
    assert_reads(r#"data "archive_file" "x" { output_path = "../data/deep/d.json" }"#, &[]);
    assert_reads(r#"data "local_file" "x" { filename = "${path.module}/../data/deep/d.json" }"#, deep);
    assert_reads(r#"data "external" "x" { program = ["sh", "-c", "jq . <../data/deep/d.json"] }"#, deep);
    assert_reads(
        "data \"external\" \"x\" {\n program = [\"sh\", \"d.json\"]\n working_dir = \"../data/deep\"\n}",
        deep,
    );
    assert_reads(r#"resource "helm_release" "x" { chart = "../data/deep" }"#, deep);
    assert_reads(
        "module \"x\" {\n source = \"acme/lambda/aws\"\n source_path = [{ path = \"../data/deep\" }]\n}",
        deep,
    );
    assert_reads(
        "resource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" {\n command = \"cd .. && cat ${path.module}/../data/deep/*.json\"\n }\n}",
        deep,
    );
    assert_reads(r#"resource "aws_iam_role" "x" { path = "/" }"#, &[]);
}

#[test]
fn a_hash_of_a_generated_archive_reads_only_its_sources() {
    let configuration = r#"
data "archive_file" "x" {
  source_file = "../data/c.txt"
  output_path = "${path.module}/x.zip"
}
resource "aws_lambda_function" "x" { source_code_hash = filebase64sha256(data.archive_file.x.output_path) }"#;
    assert_reads(configuration, &["data/c.txt"]);
}

#[test]
fn blocks_that_repeat_read_once_for_each_instance() {
    let each = "resource \"x\" \"y\" {\n for_each = toset([\"a\", \"b\"])\n body = file(\"../data/${each.key}.json\")\n}";
    assert_reads(each, &["data/a.json", "data/b.json"]);
    assert_reads("resource \"x\" \"y\" {\n count = 0\n body = file(\"../data/${count.index}.json\")\n}", &[]);
    let dynamic = r#"
resource "x" "y" {
  dynamic "rule" {
    for_each = ["b"]
    iterator = it
    content { body = file("../data/${it.value}.json") }
  }
}"#;
    assert_reads(dynamic, &["data/b.json"]);
}

#[test]
fn validation_reads_fixed_paths_even_where_there_is_no_instance() {
    let configuration = r#"
resource "x" "y" {
  count = 0
  body  = file("../data/a.json")
}
module "off" {
  source   = "./off"
  for_each = {}
  path     = each.value.path
}
=== app/off/main.tf
variable "path" {}
locals { x = [file(var.path), file("../data/b.json")] }"#;
    assert_reads(configuration, &["data/a.json", "data/b.json"]);
}

#[test]
fn modules_are_traced_to_any_depth_with_their_arguments() {
    let view = index(&format!(
        r#"{DATA}
=== app/main.tf
BACKEND
module "outer" {{
  source = "../modules/outer"
  name   = "b"
}}
module "off" {{
  source = "../modules/off"
  count  = 0
}}
locals {{ x = file(module.outer.path) }}
=== modules/outer/main.tf.json
{{"variable": {{"name": {{}}}}, "output": {{"path": {{"value": "../data/c.txt"}}}},
 "module": {{"inner": {{"source": "./inner", "file": "${{var.name}}.json"}}}}}}
=== modules/outer/inner/main.tf
variable "file" {{}}
locals {{ x = templatefile("${{path.module}}/page.tftpl", {{ file = var.file }}) }}
=== modules/outer/inner/page.tftpl
${{file("../data/${{file}}")}}
=== modules/outer/examples/main.tf
=== modules/off/main.tf
module "below" {{ source = "../below" }}
=== modules/below/main.tf
=== modules/unused/main.tf
"#
    ));
    let expected = [
        "data/b.json",
        "data/c.txt",
        "modules/below/main.tf",
        "modules/off/main.tf",
        "modules/outer/inner/main.tf",
        "modules/outer/inner/page.tftpl",
        "modules/outer/main.tf.json",
    ];
    assert_eq!(view.outside("app"), expected);
}

#[test]
fn an_override_file_replaces_what_it_names() {
    let overrides = "locals { x = file(\"../data/a.json\") }\n=== app/override.tf\nlocals { x = file(\"../data/b.json\") }";
    assert_reads(overrides, &["data/b.json"]);
}

#[test]
fn links_count_with_what_they_lead_to() {
    let view = index(&format!(
        r#"{DATA}
=== app/main.tf
BACKEND
module "m" {{ source = "../current" }}
locals {{ x = fileset("../tree", "**/*.json") }}
=== app/terraform.tfvars -> ../common.tfvars
=== common.tfvars
=== current -> modules/v2
=== modules/v1/main.tf
=== modules/v2/main.tf
locals {{ x = file("${{path.module}}/../notes.txt") }}
=== modules/notes.txt
=== tree/branch -> ../other
"#
    ));
    let expected = [
        "common.tfvars",
        "current",
        "modules/notes.txt",
        "modules/v2/main.tf",
        "other/e.json",
        "tree/branch",
    ];
    assert_eq!(view.outside("app"), expected);
}

#[test]
fn ignore_cannot_hide_what_the_plan_reads() {
    let view = index(&format!(
        r#"{DATA}
=== app/main.tf
BACKEND
locals {{ x = file("read.md") }}
=== app/weir.toml
ignore = ["**/*.md", "*.tf", "tests", ".terraform*"]
inputs = ["/data/*.txt"]
=== app/.terraform.lock.hcl
=== app/read.md
=== app/README.md
=== app/tests/case.txt
"#
    ));
    assert_eq!(view.files("app"), ["app/.terraform.lock.hcl", "app/main.tf", "app/read.md", "data/c.txt"]);
}

#[test]
fn each_environment_has_only_its_own_files() {
    let repo = Repo::new(&format!(
        r#"{DATA}
=== weir.toml
[[components]]
paths = ["app"]
environments = ["dev", "prod"]
var_files = ["{{environment}}.tfvars"]
=== app/main.tf
BACKEND
variable "name" {{ default = "c" }}
locals {{ x = file("../data/${{var.name}}.json") }}
=== app/dev.tfvars
name = "a"
=== app/prod.tfvars
name = "b"
"#
    ));
    let before = repo.index();
    assert_eq!(before.files("app@dev"), ["app/dev.tfvars", "app/main.tf", "data/a.json"]);
    assert_eq!(before.changed(&repo.add("=== data/c.json").index()), NONE);
    assert_eq!(before.changed(&repo.add("=== app/prod.tfvars\nname = \"c\"").index()), ["app@prod"]);
}

#[test]
fn variables_follow_terraforms_precedence() {
    let repo = Repo::new(
        "=== app/main.tf\nBACKEND\nvariable \"n\" { default = 0 }\nlocals { x = file(\"../${var.n}\") }",
    );
    let sources = [
        "",
        "=== app/weir.toml\nenv.TF_VAR_n = '1'",
        "=== app/terraform.tfvars\nn = 2",
        "=== app/terraform.tfvars.json\n{\"n\": 3}",
        "=== app/a.auto.tfvars\nn = 4",
        "=== app/b.auto.tfvars.json\n{\"n\": 5}",
        "=== app/weir.toml\nvar_files = ['x.tfvars']\n=== app/x.tfvars\nn = 6",
        "=== app/weir.toml\nvar_files = ['x.tfvars']\nvars.n = 7",
    ];
    for (number, source) in sources.iter().enumerate() {
        repo.write(&number.to_string(), "");
        assert_eq!(repo.add(source).index().outside("app"), [number.to_string()], "{source}");
    }
}

#[test]
fn a_path_counts_when_a_local_or_variable_carries_it_to_any_attribute() {
    let local = "locals { policy = \"${path.module}/../data/a.json\" }\n";
    for user in [
        "resource \"x\" \"y\" { resources = [local.policy] }",
        "resource \"x\" \"y\" { build = { context = local.policy } }",
        "module \"m\" {\n  source = \"a/b/aws\"\n  policy = local.policy\n}",
    ] {
        assert_reads(&format!("{local}{user}"), &["data/a.json"]);
    }
    let provider =
        "provider \"google\" { credentials = var.key }\nvariable \"key\" { default = \"../data/a.json\" }";
    assert_reads(provider, &["data/a.json"]);
    assert_reads(
        &format!("{provider}\n=== app/terraform.tfvars\nkey = \"../data/b.json\""),
        &["data/b.json"],
    );
    // A directory whose use is traced counts only for the files that are read.
    assert_reads(
        "locals {\n  base = \"../data\"\n  text = file(\"${local.base}/c.txt\")\n}",
        &["data/c.txt"],
    );
}

#[test]
fn templates_given_as_text_read_files() {
    let template = "=== app/t.tpl\n${file(\"../data/${name}.json\")}";
    let rendered =
        "locals { t = file(\"t.tpl\") }\noutput \"o\" { value = templatestring(local.t, { name = \"a\" }) }";
    assert_reads(&format!("{rendered}\n{template}"), &["data/a.json"]);
    assert_reads(
        &format!("data \"template_file\" \"t\" {{ template = file(\"t.tpl\") }}\n{template}"),
        &["data/a.json", "data/b.json", "data/deep/d.json"],
    );

    let endless = "locals { t = \"$${templatestring(t, { t = t })}\" }\noutput \"o\" { value = templatestring(local.t, { t = local.t }) }";
    index(&format!("=== app/main.tf\nBACKEND\n{endless}\n")).assert_problems(&["Warning app/main.tf"]);
}

#[test]
fn commands_name_files_in_many_ways() {
    for command in [
        "aws iam create-policy --policy-document file://../other/e.json",
        "aws kms encrypt --plaintext fileb://${abspath(path.module)}/../other/e.json",
        "cat $PWD/../other/e.json",
        "cd .. && cat other/e.json",
        "cd .. && cd other && cat e.json",
        "cat ../other/{e,f}.json",
        "cat ../other/$NAME.json",
        "cat ${data.external.git.result.root}/other/e.json",
    ] {
        for block in ["resource \"terraform_data\" \"x\"", "removed"] {
            let provisioner = format!("provisioner \"local-exec\" {{ command = \"{command}\" }}");
            assert_reads(&format!("{block} {{\n{provisioner}\n}}"), &["other/e.json"]);
        }
    }
}

#[test]
fn a_path_counts_beside_a_file_function_and_in_a_provider_function() {
    let query = "query = { config = \"../data/a.json\", hash = filemd5(\"main.tf\") }";
    assert_reads(&format!("data \"external\" \"x\" {{ {query} }}"), &["data/a.json"]);
    assert_reads("output \"o\" { value = provider::local::direxists(\"../other\") }", &["other/e.json"]);
}

#[test]
fn a_long_command_or_an_unreadable_template_stops_nothing() {
    assert_reads(&format!("resource \"x\" \"y\" {{ command = \"{}\" }}", "cd a; ".repeat(2_000)), &[]);
    let rendered = "output \"o\" { value = templatestring(file(\"t.tpl\"), {}) }";
    let view =
        index(&format!("=== app/main.tf\nBACKEND\n{rendered}\n=== app/t.tpl\n${{file(\n=== other.txt\n"));
    view.assert_problems(&["Warning app/main.tf…every file"]);
    assert_eq!(view.outside("app"), ["other.txt"]);
}
