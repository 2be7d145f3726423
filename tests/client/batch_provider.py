"""A provider of batches, in OpenAI's and Anthropic's shapes. Every batch ends at once."""

import json
import re

from tests.client.stand_ins import json_answer

ASKED = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 20}


def _lines(entries):
    content = "".join(json.dumps(each) + "\n" for each in entries).encode()
    return 200, {"Content-Type": "application/octet-stream"}, content


class BatchProvider:
    """OpenAI's file `in-N` holds N requests. Each result bills 100 tokens in and 7 out."""

    def __init__(self):
        # The number of requests in each batch that was submitted, and for Anthropic their models.
        self.sizes, self.models, self.status = [], {}, 200

    def __call__(self, path, headers, body):
        path = path.partition("?")[0]
        number = int(found[1]) if (found := re.search(r"-(\d+)", path)) else len(self.sizes)
        if body and self.status != 200:
            return json_answer({}, self.status)
        if "/messages/batches" in path:
            return self._anthropic(path, headers, body, number)
        if "/files/in-" in path:
            line = {"url": "/v1/chat/completions", "body": ASKED | {"model": "gpt-4o"}}
            return _lines(line | {"custom_id": str(n)} for n in range(number))
        if "/files/out-" in path:
            usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
            response = {"status_code": 200, "body": {"model": "gpt-4o", "usage": usage}}
            return _lines(
                {"id": f"batch_req_{number}_{n}", "custom_id": str(n), "response": response}
                for n in range(self.sizes[number])
            )
        if "/batches" not in path:
            return json_answer({}, 404)
        batch = {"id": f"batch-{number}", "object": "batch", "endpoint": "/v1/chat/completions"}
        batch |= {"completion_window": "24h", "created_at": 1, "input_file_id": "in"}
        if body:
            self.sizes.append(int(json.loads(body)["input_file_id"].rpartition("-")[2]))
            return json_answer(batch | {"status": "validating"})
        return json_answer(batch | {"status": "completed", "output_file_id": f"out-{number}"})

    def _anthropic(self, path, headers, body, number):
        if body:
            self.models[number] = [each["params"]["model"] for each in json.loads(body)["requests"]]
            self.sizes.append(len(self.models[number]))
        if not path.endswith("/results"):
            results = f"http://{headers['Host']}/v1/messages/batches/batch-{number}/results"
            return json_answer({"id": f"batch-{number}", "results_url": results})
        usage = {"input_tokens": 100, "output_tokens": 7}
        messages = (
            {"id": f"msg_{number}_{n}", "model": model, "usage": usage}
            for n, model in enumerate(self.models[number])
        )
        results = ({"type": "succeeded", "message": each} for each in messages)
        return _lines({"custom_id": "c", "result": each} for each in results)
