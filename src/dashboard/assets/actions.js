// What an operator can do, each behind a confirmation that says what will happen.
import {call, get, instancePath, isMissing, messageOf, Unreachable} from './api.js';
import {byId, h, patch} from './dom.js';

const TOAST_MS = 5000;

/** @type {Record<string, Action>} */
const ACTIONS = {
    drain: {
        label: 'Drain',
        question: 'Drain this instance?',
        effect: 'It is listed as out of service until it is restored, so clients stop calling it once they have ' +
            'fetched that and their own caches have run out: up to 65 s for Spring. The process keeps running.',
        done: 'Drained',
        method: 'PUT',
        suffix: '/status?value=OUT_OF_SERVICE',
    },
    restore: {
        label: 'Restore',
        question: 'Restore this instance?',
        effect: 'Its override is removed, so clients see the status that it reports. If that is up, it gets traffic.',
        done: 'Restored',
        method: 'DELETE',
        suffix: '/status',
    },
    remove: {
        label: 'Remove',
        question: 'Remove this instance?',
        effect: 'It leaves the registry on every node. If it is still running, it registers again after its next ' +
            'heartbeat; to keep traffic away from it, drain it instead.',
        done: 'Removed',
        method: 'DELETE',
        dangerous: true,
    },
    release: {
        label: 'Release',
        question: 'Release the guard?',
        effect: 'This node at once evicts every instance whose lease has run out. Do this if they are really gone, ' +
            'and not just cut off. Each node has a guard of its own.',
        done: 'Released',
        method: 'POST',
        dangerous: true,
    },
};

const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));
let toastTimer = 0;

/** @type {(action: string, instance: Instance) => Element} */
function button(action, {app, id}) {
    const {label, dangerous} = ACTIONS[action];
    // Drain and Restore share a key, so that the focus stays when one takes the other's place.
    const data = {'data-action': action, 'data-app': app, 'data-id': id, 'data-key': dangerous && action};
    return h(dangerous ? 'button.risky' : 'button', label, {...data, 'aria-label': `${label} ${id}`});
}

/**
 * @param {Instance} instance
 * @param {boolean} [removable]
 * @returns {Child}
 */
export function actionButtons(instance, removable) {
    return [
        instance.override !== 'OUT_OF_SERVICE' && button('drain', instance),
        instance.override && button('restore', instance),
        removable && button('remove', instance),
    ];
}

export function releaseButton() {
    return h('button', 'Release the guard', {'data-action': 'release'});
}

/** @param {string} text */
function toast(text) {
    patch(byId('toast'), h('div', text));
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => patch(byId('toast'), []), TOAST_MS);
}

/** @param {unknown} error */
function failure(error) {
    if (error instanceof Unreachable)
        return `The node did not confirm this, so it may or may not have happened. ${error.message}`;
    return `Nothing was changed. ${isMissing(error) ? 'The instance is no longer registered.' : messageOf(error)}`;
}

/** @type {(app: string, id: string, place: Element) => Promise<void>} */
async function warnIfLastUp(app, id, place) {
    // If the node cannot be asked, the action itself will say so.
    const {instances} = await get('instances', {app, status: 'UP', limit: '2'}).catch(() => ({instances: []}));
    if (instances.length === 1 && instances[0].id === id)
        place.append(h('p.banner.warn', `This is the only instance of ${app} that is up.`));
}

/**
 * @param {Action} action
 * @param {string} [app]
 * @param {string} [id]
 */
async function perform({method, suffix = '', done}, app, id) {
    await call(method, app && id ? `eureka/apps/${instancePath(app, id)}${suffix}` : 'muster/v1/guard/release');
    toast(`${done} ${id || 'the guard'}`);
}

/** @type {(chosen: DOMStringMap, changed: () => void) => void} */
function confirm({action: name = '', app, id}, changed) {
    const action = ACTIONS[name];
    const cancel = h('button', 'Cancel', {autofocus: true});
    const proceed = h(action.dangerous ? 'button.solid.risky' : 'button.solid', action.label);
    const alert = h('div', [], {role: 'alert'});
    cancel.addEventListener('click', () => dialog.close());
    proceed.addEventListener('click', async () => {
        proceed.toggleAttribute('disabled', true);
        try {
            await perform(action, app, id);
            if (proceed.isConnected)
                dialog.close();
        } catch (error) {
            patch(alert, h('p.banner.bad', failure(error)));
        }
        proceed.toggleAttribute('disabled', false);
        changed();
    });
    dialog.replaceChildren(h('div.body', [
        h('h2', action.question, {id: 'question'}),
        id && h('p.subject', [h('span.name', id), h('span.hint', app)]),
        h('p', action.effect, {id: 'effect'}),
        alert,
        h('div.tools', [cancel, proceed]),
    ]));
    dialog.showModal();
    if (app && id && name !== 'restore')
        warnIfLastUp(app, id, alert);
}

/** @param {() => void} changed is called after each attempt */
export function listenForActions(changed) {
    addEventListener('hashchange', () => dialog.close());
    addEventListener('click', ({target}) => {
        if (target instanceof HTMLElement && target.dataset.action)
            confirm(target.dataset, changed);
    });
}
