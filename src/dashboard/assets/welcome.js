// What an empty registry shows.
import {root} from './api.js';
import {h} from './dom.js';
import {card} from './parts.js';

/** @type {(title: string, text: string, lines: string[]) => Element} */
function recipe(title, text, lines) {
    return card(title, h('div.body', [h('p', text), h('pre', lines.join('\n'), {tabindex: 0})]));
}

export function welcome() {
    const url = new URL('eureka/', root).href;
    return [
        recipe('With a Eureka client', 'Give it this service URL. For Spring Cloud, in application.yml:',
            [
                'eureka.client.service-url:',
                `  defaultZone: ${url}`,
            ]),
        recipe('Without a client', 'musterctl registers any service, and renews its lease for as long as it runs:',
            [
                `musterctl --server ${url} \\`,
                '  announce --app hello --port 8080',
            ]),
        recipe('Just to try it', 'This instance sends no heartbeats, so it is evicted when its lease ends:',
            [
                `curl ${url}apps/HELLO \\`,
                `  -H 'Content-Type: application/json' -d '{"instance": {`,
                '    "app": "HELLO", "instanceId": "hello-1", "status": "UP",',
                '    "hostName": "localhost", "ipAddr": "127.0.0.1",',
                `    "dataCenterInfo": {"name": "MyOwn"}}}'`,
            ]),
    ];
}
