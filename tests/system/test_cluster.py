from tests.system.cluster import collect_import_and_build, needs_cluster


@needs_cluster
def test_two_workers_give_the_tables_of_one_process_though_one_is_killed(new_study, monkeypatch):
    collect_import_and_build(new_study, monkeypatch, weeks=2, files=4, advertisers=2, killed_in=("build", "ad_labels"))
