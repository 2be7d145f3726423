// npm's oidc-provider, with a one-field login page. Arguments: its node_modules, and JSON options.
// POST /control sets the next answer of the token endpoint, and gives the last real one.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json, text } from "node:stream/consumers";

const { default: Provider } = createRequire(`${process.argv[2]}/`)("oidc-provider");
const { issuer, clients, key, accounts } = JSON.parse(process.argv[3]);

const provider = new Provider(issuer, {
  clients,
  jwks: { keys: [key] },
  cookies: { keys: ["only-for-tests"] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups"] },
  // Its own pages load fonts from another host.
  features: { devInteractions: { enabled: false } },
  renderError: (context, out) => (context.body = out.error),
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
});

let nextAnswer, lastAnswer;
provider.use(async (context, next) => {
  await next();
  if (context.path === "/token") {
    lastAnswer = context.body;
    if (nextAnswer) [context.status, context.body] = [200, { ...lastAnswer, ...nextAnswer }];
    if (nextAnswer) for (const name of ["error", "error_description"]) delete context.body[name];
    nextAnswer = undefined;
  }
});

async function logIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    return response.end('<link rel="icon" href="data:,"><form method="post"><label>Account <input name="account"></label></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("account");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const consent = { grantId: await grant.save() };
  return provider.interactionFinished(request, response, { login: { accountId }, consent });
}

const serve = provider.callback();
createServer(async (request, response) => {
  if (request.url.startsWith("/interaction/")) return logIn(request, response);
  if (request.url !== "/control") return serve(request, response);
  nextAnswer = await json(request);
  response.end(JSON.stringify(lastAnswer ?? {}));
}).listen(new URL(issuer).port, "127.0.0.1");
