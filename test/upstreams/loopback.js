// Keeps a server that would listen on every interface on loopback.
import net from "node:net";

const { listen } = net.Server.prototype;
/** @type {any} */ (net.Server.prototype).listen = function (/** @type {any} */ port, /** @type {any} */ ready) {
  return Reflect.apply(listen, this, [Number(port), "127.0.0.1", ready]);
};
