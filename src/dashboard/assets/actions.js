// What an operator can do: the buttons, what each promises, and the request that it sends.
import {call, get, instancePath, isMissing, loadInstance, logIn, now, queryString, Refusal, rulePath} from './api.js';
import {confirm, guardDialog} from './dialog.js';
import {h} from './dom.js';
import {link, notice} from './parts.js';
import {href} from './routes.js';
import {duration, listed, plural, STATUSES} from './words.js';

/**
 * @param {string} label
 * @param {Attributes} data `action` names one of ACTIONS, which is given the rest
 * @param {Attributes} [attributes]
 */
export function actionButton(label, data, attributes) {
    return h('button', label, {'type': 'button', 'data-action': JSON.stringify(data), ...attributes});
}

/**
 * @param {Instance} instance
 * @param {boolean} [removable]
 * @returns {Child}
 */
export function actionButtons({app, id, override}, removable) {
    const button = (/** @type {string} */ label, /** @type {Attributes} */ more = {}) =>
        actionButton(label, {action: label.toLowerCase(), app, id}, {'aria-label': `${label} ${id}`, ...more});
    // Drain and Restore have no key, so that the focus stays when one takes the other's place.
    return [
        override !== 'OUT_OF_SERVICE' && button('Drain'),
        override && button('Restore'),
        removable && button('Remove', {'class': 'risky', 'data-key': 'remove'}),
    ];
}

export function releaseButton() {
    return actionButton('Release the guard', {action: 'release'});
}

/** @type {(target: Target) => Promise<Child>} */
async function lastUpWarning({app, id}) {
    const {instances} = await get('instances', {app, status: 'UP', limit: '2'});
    const last = instances.length === 1 && instances[0].id === id;
    return last && notice('warn', `This is the only instance of ${app} that is up.`);
}

/** @type {(app?: string) => Promise<Child>} */
async function lingeringTraffic(app = '') {
    /** @type {[Cluster, CallerPage]} */
    const [{callers: assumed}, {callers}] = await Promise.all([get('cluster'), get('callers', {app})]);
    const fetching = Math.max(assumed.intervalMs, ...callers.map(caller => caller.intervalMs));
    return notice('busy', [
        h('strong', `Callers may still send for about ${duration(fetching + assumed.cacheAllowanceMs)}:`),
        ` ${duration(fetching)} until they fetch, and ${duration(assumed.cacheAllowanceMs)} for their caches.`,
    ]);
}

/** @type {(target: Target, method: string, suffix: string, query: Query) => Promise<void>} */
function changeInstance({app, id}, method, suffix, query) {
    return call(method, `eureka/apps/${instancePath(app, id)}${suffix}${queryString(query)}`)
        .catch(
            error => { throw isMissing(error) ? new Refusal(404, 'The instance is no longer registered.') : error; });
}

/** @type {(target: Target) => Pick<Action, 'subject'|'state'>} */
function onInstance({app, id}) {
    async function state() {
        const instance = await loadInstance(app, id);
        return `It is now ${instance ? STATUSES[instance.status].label.toLowerCase() : 'not registered'}.`;
    }
    return {subject: [id, app], state};
}

/** @type {(name: string) => Promise<string>} */
async function ruleState(name) {
    /** @type {RuleList} */
    const {rules} = await get('rules');
    const rule = rules.find(each => each.name === name);
    return rule ? `A rule of this name is in force, set ${duration(Math.max(0, now() - rule.since))} ago.`
                : 'No rule of this name is in force.';
}

/** @param {string} reason */
async function releaseEverywhere(reason) {
    /** @type {{nodes: unknown[], unreachable: string[]}} */
    const {nodes, unreachable} = await call('POST', `muster/v1/guard/release${queryString({all: 'true', reason})}`);
    const missed = unreachable.length > 0 ? `, but not on ${listed(unreachable)}` : '';
    return `Released the guard on ${nodes.length > 1 && !missed ? 'all ' : ''}${plural(nodes.length, 'node')}${missed}`;
}

/** @type {Record<string, (data: any) => Action>} */
const ACTIONS = {
    drain: target => ({
        ...onInstance(target),
        label: 'Drain',
        question: 'Drain this instance?',
        effect: 'It is listed as out of service until it is restored, and the process keeps running. Traffic does ' +
            'not stop at once: its page shows when it is safe to stop.',
        advice: () => Promise.all([lastUpWarning(target), lingeringTraffic(target.app)]),
        async send(reason) {
            await changeInstance(target, 'PUT', '/status', {value: 'OUT_OF_SERVICE', reason});
            return [`Drained ${target.id}. `, link('Is it safe to stop?', href(['apps', target.app, target.id]))];
        },
    }),
    restore: target => ({
        ...onInstance(target),
        label: 'Restore',
        question: 'Restore this instance?',
        effect: 'Its override is removed. If it reports that it is up, and no rule or health check holds it back, ' +
            'it gets traffic.',
        send: reason => changeInstance(target, 'DELETE', '/status', {reason}).then(() => `Restored ${target.id}`),
    }),
    remove: target => ({
        ...onInstance(target),
        label: 'Remove',
        question: 'Remove this instance?',
        effect: 'It leaves the registry on every node. If it is still running, it registers again after its next ' +
            'heartbeat; to keep traffic away from it, drain it instead.',
        dangerous: true,
        advice: () => lastUpWarning(target),
        send: reason => changeInstance(target, 'DELETE', '', {reason}).then(() => `Removed ${target.id}`),
    }),
    release: () => ({
        label: 'Release',
        question: 'Release the guard on all nodes?',
        effect: 'Each node that can be reached evicts every instance whose lease has run out. Do this if they are ' +
            'really gone, and not just cut off.',
        dangerous: true,
        send: releaseEverywhere,
        state: async () => `This node’s guard is ${(await get('cluster')).guard.holding ? 'still' : 'not'} holding.`,
    }),
    setRule: ({name, rule, lasts, summary, emptied}) => ({
        label: 'Set the rule',
        question: 'Set this rule?',
        subject: [name, summary],
        effect: 'It holds on every node, for instances that restart or arrive later too.',
        dangerous: Boolean(emptied),
        advice: async () => [emptied && notice('bad', `It leaves ${emptied} with no instance up.`),
            JSON.parse(rule).status && await lingeringTraffic().catch(() => null),
],
        async send(reason) {
            const body = {...JSON.parse(rule), reason: reason || null, until: lasts ? Math.round(now()) + lasts : null};
            await call('PUT', rulePath(name, {force: emptied && 'true'}), body);
            location.assign(href(['rules', name]));
            return `Set the rule ${name}`;
        },
        state: () => ruleState(name),
    }),
    removeRule: ({name, summary}) => ({
        label: 'Remove',
        question: 'Remove this rule?',
        subject: [name, summary],
        effect: 'The instances that it matches go back to their own status and metadata, unless another rule holds.',
        dangerous: true,
        send: reason => call('DELETE', rulePath(name, {reason})).then(() => `Removed the rule ${name}`),
        state: () => ruleState(name),
    }),
};

/** @param {() => void} changed is called after each attempt */
export function listenForActions(changed) {
    guardDialog();
    addEventListener('click', ({target}) => {
        if (!(target instanceof HTMLElement && target.dataset.action))
            return;
        const {action, ...data} = JSON.parse(target.dataset.action);
        if (action === 'reload')
            location.reload();
        else if (action === 'logIn')
            logIn().then(changed, changed);
        else
            confirm(ACTIONS[action](data), changed);
    });
}
