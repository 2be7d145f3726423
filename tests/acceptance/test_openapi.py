def test_the_document_describes_every_operation(server):
    document = server.http.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        for operation in operations.values():
            answers = operation["responses"]
            assert operation["description"], path
            assert "application/problem+json" in answers["4XX"]["content"], path
            for status, answer in answers.items():
                if status.startswith("2") and status != "204":
                    assert all(kind["schema"] for kind in answer["content"].values()), path


def test_the_ingest_examples_are_accepted(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    for path in ("/v1/events", "/ledger"):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert len(examples) == 2
        for example in examples.values():
            assert server.new_team().post(example["value"], path=path).status_code in (200, 201)
