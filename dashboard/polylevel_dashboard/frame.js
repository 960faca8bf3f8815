// Finds the way from a notebook's page to the dashboard: through Jupyter's own port if that has a proxy, or directly.
async function openFrame(box, port, path) {
  const config = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}")
  const base = config.baseUrl ?? document.body.dataset.baseUrl
  const proxied = `${base}proxy/${port}/`
  const answers = (reply) => reply.ok
  const probe = () => fetch(`${proxied}static/js/bokeh-gl.min.js`, {method: "HEAD"}).then(answers, () => false)
  const hasProxy = base !== undefined && (await probe())
  const frame = box.querySelector("iframe")
  frame.src = (hasProxy ? proxied : `http://localhost:${port}/`) + path
  box.querySelector("p").hidden = hasProxy || base === undefined
}
