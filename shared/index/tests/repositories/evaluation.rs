//! Checks the evaluator against OpenTofu's. A value shows as the name of the parameter that is read.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::plans;
use crate::support::Repo;

const DECLARATIONS: &str = r#"
variable "shape" {
  type    = map(object({ name = optional(string, "unnamed"), tags = optional(set(string), ["b", "a"]) }))
  default = { one = {}, two = { name = 2 } }
}
variable "nothing" { default = null }
locals {
  map  = { a = "x", b = "y", b = "z" }
  list = [{ id = "p" }, { id = "q" }]
  yaml = <<-EOT
    base: &base { size: 10, zone: "010" }
    items:
      - <<: *base
        name: first
  EOT
  tricky = <<EOF
EOF"quoted
EOF
}
"#;

const EXPRESSIONS: &[&str] = &[
    r#"format("%s-%03d-%v%%-%[1]s", "a", 7, true)"#,
    r#"join(",", formatlist("%s.%s", ["a", "b"], "tf"))"#,
    r#"join(",", [for key, value in local.map : "${key}=${value}" if key != "a"])"#,
    r#"join(",", { for item in local.list : "all" => item.id... }.all)"#,
    r#"join(",", concat(local.list[*].id, local.list.*.id, [local.list.0.id]))"#,
    r#"join(",", concat(keys(local.map), values(merge(local.map, null, { a = "w" }))))"#,
    r#"join(",", flatten([["a"], [["b"], []], toset(["d", "c", "d"])]))"#,
    r#"join(",", sort(distinct(compact(["b", "", "a", "b"]))))"#,
    r#"join(",", reverse(slice(split("/", "a/b/c/d"), 1, 3)))"#,
    r#"join(",", [for pair in setproduct(["b", "a"], ["1", "2"]) : join("", pair)])"#,
    r#"join(",", setsubtract(setunion(["a"], ["b", "c"]), setintersection(["b"], ["b", "c"])))"#,
    r#"join(",", [for number in range(1, 4) : number * 2 - 1])"#,
    r#"join(",", merge([for name in ["a", "b"] : { (name) = [name] }]...).b)"#,
    r#"join(",", concat([var.shape.one.name, var.shape.two.name], tolist(var.shape.one.tags)))"#,
    r#"join(",", flatten(regexall("([a-z])(\\d)", "a1b2")))"#,
    r#"join(",", fileset(path.module, "files/**/*.{txt,md}"))"#,
    r#""${lookup(local.map, "c", "none")}${element(["a", "b"], 3)}${one(["only"])}${zipmap(["k"], ["v"]).k}""#,
    r#""${coalesce(var.nothing, "", "third")}${coalescelist([], ["list"])[0]}""#,
    r#""${try(local.map.missing, local.list[5], "fallback")}${can(local.map.a)}${can(regex("^b", "a"))}""#,
    r#""${upper("a")}${lower("B")}${trimspace(" c ")}${trim("?d!", "!?")}${trimprefix("xe", "x")}${trimsuffix("fx", "x")}""#,
    r#""${replace("a-b-c", "-", "_")}${replace("v12", "/v(\\d)/", "$1.")}${substr("abcdef", -3, 2)}${substr("abc", 1, -1)}""#,
    r#""${basename("a/b.txt")} ${dirname("a/b/../c/d")} ${dirname("a")} ${basename(path.cwd)}""#,
    r#""${startswith("ab", "a") && !endswith("ab", "a")}${contains(["a"], "b") || strcontains("abc", "b")}""#,
    r#""${length(local.list) + length("abc") >= 5}${7 % 4}${6 / 3}${max(1, 2)}${-min(1, 2)}${tonumber("08")}""#,
    r#""${var.nothing == null ? terraform.workspace : "set"}${alltrue([true, false])}${anytrue([true, false])}""#,
    r#""%{for name in ["a", "b"]}<${name}>%{endfor}%{if false}no%{else}yes%{endif}$${kept}""#,
    r#""${jsondecode("{\"a\": [1.5]}").a[0]}${chomp(file("files/a.txt"))}${fileexists("absent")}""#,
    r#"join(",", values(yamldecode(local.yaml).items[0]))"#,
    r#""${10 - 3 - 2} ${1 + 2 * 3} ${true || false && false} ${false ? 1 : true ? 2 : 3} ${!true == false} ${-1 + 2}""#,
    r"trimspace(local.tricky)",
];

#[test]
fn known_values_are_those_that_opentofu_computes() {
    let list = format!("locals {{\n  results = [\n{}\n]\n}}\n", EXPRESSIONS.join(",\n"));
    let repo = Repo::new(&format!(
        "=== app/main.tf\nBACKEND\n{DECLARATIONS}{list}\noutput \"results\" {{ value = local.results }}
=== app/files/a.txt\ntext\n=== app/files/deep/b.md\n=== app/files/c.json\n"
    ));
    let plan = plans::plan(repo.path(), "app", &[]).unwrap();
    let results = plan["output_changes"]["results"]["after"].as_array().unwrap();
    let expected: BTreeSet<_> = results
        .iter()
        .enumerate()
        .map(|(index, text)| format!("parameter:/{index}/{}", text.as_str().unwrap()))
        .collect();

    let mut readers = String::new();
    for index in 0..EXPRESSIONS.len() {
        writeln!(
            readers,
            r#"data "aws_ssm_parameter" "p{index}" {{ name = "/{index}/${{local.results[{index}]}}" }}"#
        )
        .unwrap();
    }
    repo.write("app/readers.tf", readers);
    let writers = format!("count = {}\nname = \"/${{count.index}}/${{aws_vpc.x.id}}\"", EXPRESSIONS.len());
    let view = repo
        .add(&format!(
            "=== writer/main.tf\nBACKEND\nresource \"aws_ssm_parameter\" \"all\" {{\n{writers}\n}}"
        ))
        .index();
    view.assert_problems(&[]);
    let found = &view.target("app").upstreams[0].reads;
    assert_eq!(found.symmetric_difference(&expected).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn partly_known_values_keep_every_possibility() {
    let cases = [
        ("{ a = \"a\", b = \"b\" }[aws_vpc.x.id]", &["d/a", "d/b"][..]),
        ("lookup({ a = \"a\" }, aws_vpc.x.id, \"c\")", &["d/a", "d/c"]),
        ("try({ a = \"a\" }[aws_vpc.x.id], \"b\")", &["d/a", "d/b"]),
        ("[for name in [\"a\", \"b\"] : name if name != aws_vpc.x.id][0]", &["d/a", "d/b"]),
        ("upper(aws_vpc.x.id) == \"A\" ? \"a\" : lower(\"C\")", &["d/a", "d/c"]),
        ("coalesce(aws_vpc.x.id, \"a\")", &["d/a", "d/b", "d/c"]),
        ("merge({ key = \"a\" }, aws_vpc.x.tags).key", &["d/a", "d/b", "d/c"]),
        ("yamldecode(\"key: 010\").key", &["d/a", "d/b", "d/c"]),
        ("provider::acme::lower(\"a\")", &["d/a", "d/b", "d/c"]),
    ];
    let repo = Repo::new("=== d/a\n=== d/b\n=== d/c\n=== e");
    for (name, expected) in cases {
        let view = repo
            .add(&format!("=== app/main.tf\nBACKEND\nlocals {{ x = file(\"../d/${{{name}}}\") }}"))
            .index();
        assert_eq!(view.outside("app"), expected, "{name}");
    }
}
